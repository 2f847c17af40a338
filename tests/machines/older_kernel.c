/* Preloaded, it makes syscall() answer as a kernel with Landlock version ABI and no NO_FILE_SYSTEM would.
   A seccomp filter can neither return a version nor read a name. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>

static long (*real)(long, ...);

static long fail(int number) {
    errno = number;
    return -1;
}

long syscall(long number, ...) {
    long a[6];
    va_list rest;
    va_start(rest, number);
    for (int i = 0; i < 6; i++) a[i] = va_arg(rest, long);
    va_end(rest);
    if (!real) real = dlsym(RTLD_NEXT, "syscall");

    if (number == SYS_landlock_create_ruleset) {
        if (a[2] == 1) {
            long version = real(number, a[0], a[1], a[2]);
            return version < ABI ? version : ABI;
        }
        const uint64_t *handled = (const uint64_t *)a[0];
        int rights = ABI >= 9 ? 17 : ABI >= 5 ? 16 : ABI >= 3 ? 15 : ABI >= 2 ? 14 : 13;
        if (handled[0] >> rights) return fail(EINVAL);
        if ((ABI < 4 && a[1] > 8 && handled[1]) || (ABI < 6 && a[1] > 16 && handled[2])) return fail(E2BIG);
    }
    const char *kind = number == SYS_fsopen ? (const char *)a[0] : number == SYS_mount ? (const char *)a[2] : 0;
    if (kind && !strcmp(kind, NO_FILE_SYSTEM)) return fail(EPERM);
    return real(number, a[0], a[1], a[2], a[3], a[4], a[5]);
}
