/* The BIOS loads the first sector of the disk, which loads the rest. Memory starts as zeros. */
ENTRY(run_checks)
PHDRS {
  boot PT_LOAD;
  code PT_LOAD;
  data PT_LOAD;
}
SECTIONS {
  .boot 0x7c00 : AT(0x200000 - 512) { KEEP(*(.boot)) } :boot
  .text 0x200000 : AT(0x200000) {
    image_start = .;
    *(.text .text.*)
  } :code
  .rodata : { *(.rodata .rodata.*) }
  .data : { *(.data .data.* .got .got.plt) } :data
  .bss : {
    image_end = .;
    *(.bss .bss.*)
    . = ALIGN(64) + 0x200000;
    stack_top = .;
  }
  /DISCARD/ : { *(.eh_frame .gcc_except_table* .note.* .comment) }
}
