# Writes the licences that tovrin_credit() has gathered, and installs them with our own.
if(TOVRIN_RUNTIME_LICENCE)  # from a toolchain file whose C library is linked in
  tovrin_credit(${TOVRIN_RUNTIME_LICENCE})
endif()
get_property(licences GLOBAL PROPERTY TOVRIN_LICENCES)
file(CONFIGURE OUTPUT THIRD-PARTY.txt @ONLY CONTENT "@licences@")
if(SKBUILD)
  install(FILES ${PROJECT_BINARY_DIR}/THIRD-PARTY.txt DESTINATION ${SKBUILD_METADATA_DIR}/licenses)
elseif(TOVRIN_LIBRARY)
  install(FILES LICENSE ${PROJECT_BINARY_DIR}/THIRD-PARTY.txt TYPE DOC)
endif()
