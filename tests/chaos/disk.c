/* Preloaded into the service. The first byte of the file $CHAOS_DISK says what is wrong with the disk.
   Of all that the service does, only SQLite calls pwrite, so the log is still written. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

static const volatile char *state = "-";

__attribute__((constructor)) static void attach(void) {
    const char *path = getenv("CHAOS_DISK");
    int file = path ? open(path, O_RDONLY) : -1;
    if (file >= 0) {
        state = mmap(NULL, 1, PROT_READ, MAP_SHARED, file, 0);
        close(file);
    }
}

ssize_t pwrite64(int file, const void *data, size_t size, off64_t offset) {
    struct stat facts;
    if (*state == 'r') {
        errno = EROFS;
        return -1;
    }
    if (*state == 'f' && fstat(file, &facts) == 0 && offset + (off64_t)size > facts.st_size) {
        errno = ENOSPC;
        return -1;
    }
    return syscall(SYS_pwrite64, file, data, size, offset);
}

ssize_t pwrite(int file, const void *data, size_t size, off_t offset) {
    return pwrite64(file, data, size, offset);
}
