// The boot sector goes straight from real mode to long mode, turns on every vector register, reads the rest of the image
// from the disk and calls run_checks(). No exception is handled, so any fault stops the emulator.

        .section .boot, "ax"
        .code16
        cli
        cld
        xor     %ax, %ax
        mov     %ax, %ds
        movw    $0x0b0f, 0              // ud2, where a call to a function that was not linked arrives
        mov     $2, %al
        out     %al, $0x92              // address line 20
        lgdt    descriptor_table

        movl    $0x2003, 0x1000         // Three levels of tables map the first 32 MiB to themselves, in pages of 2 MiB.
        movl    $0x3003, 0x2000
        .set    page, 0
        .rept   16
        movl    $(page << 21) + 0x83, 0x3000 + 8 * page
        .set    page, page + 1
        .endr

        mov     $0x40620, %eax          // CR4: PAE, OSFXSR, OSXMMEXCPT, OSXSAVE
        mov     %eax, %cr4
        mov     $0x1000, %eax
        mov     %eax, %cr3
        mov     $0xc0000080, %ecx       // EFER: long mode
        rdmsr
        or      $0x100, %eax
        wrmsr
        mov     $0x80000023, %eax       // CR0: paging, NE, MP, protection
        mov     %eax, %cr0
        ljmp    $8, $long_mode

        .code64
long_mode:
        xor     %ecx, %ecx
        xor     %edx, %edx
        mov     $0xe7, %eax             // XCR0: x87, SSE, AVX, masks and both parts of AVX-512
        xsetbv
        fninit

        mov     $image_start, %edi
        mov     $1, %ebx                // the next sector
read_sector:
        mov     $0x1f2, %dx             // ATA's registers: one sector, its number, the drive, and the command to read
        mov     %ebx, %eax
        shl     $8, %rax
        movabs  $0x20e000000001, %rcx
        or      %rcx, %rax
1:      out     %al, %dx
        shr     $8, %rax
        inc     %dx
        cmp     $0x1f8, %dx
        jne     1b
        dec     %dx
2:      in      %dx, %al
        test    $8, %al                 // whether the data is ready
        jz      2b
        mov     $0x1f0, %dx
        mov     $256, %ecx
        rep insw
        inc     %ebx
        cmp     $image_end, %edi
        jb      read_sector

        mov     $stack_top, %esp
        call    run_checks

        mov     $0x8900, %dx            // Bochs ends when this port is sent "Shutdown".
        mov     $shutdown, %esi
        mov     $8, %ecx
        rep outsb
        hlt

shutdown:
        .ascii  "Shutdown"
descriptor_table:
        .word   15                      // The null descriptor is never read, so it holds the table's own limit and base.
        .long   descriptor_table
        .word   0
        .quad   0x00209a0000000000      // 64-bit code
        .org    510
        .word   0xaa55

// What compiled code expects of the C library. The _chk forms come from _FORTIFY_SOURCE.
        .text
        .globl  memcpy, memmove, memset, strlen, sqrtf, ldexpf, __memcpy_chk, __memmove_chk, __memset_chk
memmove:
__memmove_chk:
        mov     %rdi, %rax
        sub     %rsi, %rax
        cmp     %rdx, %rax
        jae     memcpy                  // unless the destination starts within the source
        mov     %rdi, %rax
        mov     %rdx, %rcx
        lea     -1(%rdi, %rdx), %rdi
        lea     -1(%rsi, %rdx), %rsi
        std
        rep movsb
        cld
        ret

memcpy:
__memcpy_chk:
        mov     %rdi, %rax
        mov     %rdx, %rcx
        rep movsb
        ret

memset:
__memset_chk:
        mov     %esi, %eax
        mov     %rdx, %rcx
        mov     %rdi, %rdx
        rep stosb
        mov     %rdx, %rax
        ret

strlen:
        mov     $-1, %rax
1:      inc     %rax
        cmpb    $0, (%rdi, %rax)
        jne     1b
        ret

sqrtf:
        sqrtss  %xmm0, %xmm0
        ret

ldexpf:
        movss   %xmm0, -4(%rsp)
        mov     %edi, -8(%rsp)
        fildl   -8(%rsp)
        flds    -4(%rsp)
        fscale
        fstps   -4(%rsp)
        fstp    %st(0)
        movss   -4(%rsp), %xmm0
        ret

        .section .note.GNU-stack, "", @progbits
