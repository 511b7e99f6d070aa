# CPack reads this last. rocm-cmake names AMD as the vendor of every package, which we are not.
set(CPACK_PACKAGE_VENDOR "The Wavetile authors")
set(CPACK_DEBIAN_PACKAGE_ARCHITECTURE all)
