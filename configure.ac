AC_INIT([escrow], [0.2.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

PKG_CHECK_MODULES([CORE], [libcurl >= 7.88 jansson >= 2.14 rdkafka >= 2.0 libxxhash zlib
                           libisal yaml-0.1])
PKG_CHECK_MODULES([LUA], [lua5.4])
PKG_CHECK_MODULES([SQL], [libpq odbc])
PKG_CHECK_MODULES([MHD], [libmicrohttpd])
PKG_CHECK_MODULES([CBOR], [libcbor])
PKG_CHECK_MODULES([SYSTEMD], [libsystemd])
PKG_CHECK_MODULES([CURL], [libcurl])
PKG_CHECK_MODULES([JANSSON], [jansson])
PKG_CHECK_MODULES([PCRE2], [libpcre2-8])
PKG_CHECK_MODULES([FILTER], [libcrypto >= 3.0 libmaxminddb libpsl libxxhash yaml-0.1])
PKG_CHECK_MODULES([CMOCKA], [cmocka])
# Debian's avro-c.pc names libraries that its package does not depend on.
AC_CHECK_LIB([avro], [avro_schema_from_json_length], [AC_SUBST([AVRO_LIBS], [-lavro])],
             [AC_MSG_ERROR([the Avro C library is missing: install libavro-dev])])
AC_CHECK_LIB([unistring], [u8_toupper], [AC_SUBST([UNISTRING_LIBS], [-lunistring])],
             [AC_MSG_ERROR([libunistring is missing: install libunistring-dev])])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers], [build with ASan and UBSan])])
AC_ARG_ENABLE([tsan], [AS_HELP_STRING([--enable-tsan], [build with ThreadSanitizer])])
AC_ARG_ENABLE([fuzzers],
              [AS_HELP_STRING([--enable-fuzzers], [instrument for libFuzzer; needs CC=clang])])

CHECK_CFLAGS=
AS_IF([test "$enable_werror" = yes], [CHECK_CFLAGS="-Werror"])
AS_IF([test "$enable_sanitizers" = yes || test "$enable_fuzzers" = yes],
      [CHECK_CFLAGS="$CHECK_CFLAGS -fsanitize=address,undefined -fno-sanitize-recover=all"
       CHECK_CFLAGS="$CHECK_CFLAGS -fno-omit-frame-pointer"])
AS_IF([test "$enable_fuzzers" = yes], [CHECK_CFLAGS="$CHECK_CFLAGS -fsanitize=fuzzer-no-link"])
AS_IF([test "$enable_tsan" = yes], [CHECK_CFLAGS="$CHECK_CFLAGS -fsanitize=thread"])
AC_SUBST([CHECK_CFLAGS])

# mimalloc replaces malloc without being called by name, so --as-needed must not drop it.
# The sanitizers bring an allocator of their own.
AS_IF([test "$enable_sanitizers" != yes && test "$enable_fuzzers" != yes && test "$enable_tsan" != yes],
      [AC_CHECK_LIB([mimalloc], [mi_malloc],
                    [MALLOC_LIBS="-Wl,--push-state,--no-as-needed -lmimalloc -Wl,--pop-state"],
                    [AC_MSG_ERROR([mimalloc is missing: install libmimalloc-dev])])])
AC_SUBST([MALLOC_LIBS])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
