/* Preloaded into both servers, so that they wait for "storage" and two cores can carry 32 workers.
 * The delays are read from the file that LATENCY_FILE names, which the rig rewrites while the server runs. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

static volatile struct { double read_ms, random_reads, fsync_ms; } *delays;

__attribute__((constructor)) static void map_delays(void) {
  int fd = open(getenv("LATENCY_FILE"), O_RDONLY);
  delays = mmap(NULL, sizeof *delays, PROT_READ, MAP_SHARED, fd, 0);
  close(fd);
}

static void wait_ms(double ms) {
  if (ms > 0) usleep(ms * 1000);
}

static int is_slow_table(int fd) {
  char entry[40], target[1024] = {0};
  sprintf(entry, "/proc/self/fd/%d", fd);
  const char *slow = getenv("SLOW_FILES"); /* a part of their paths */
  return readlink(entry, target, sizeof target - 1) > 0 && strstr(target, slow ? slow : "/cold.ibd");
}

static ssize_t slow_read(int fd, void *buffer, size_t size, off_t offset) {
  static ssize_t (*real)(int, void *, size_t, off_t);
  if (!real) real = dlsym(RTLD_NEXT, "pread64");
  double ms = delays->read_ms;
  if (ms > 0 && is_slow_table(fd)) {
    /* The golden ratio spreads pages evenly over (0, 1), and a page takes as long in every run. */
    double place = fmod((offset / 4096 + 1) * 0.6180339887498949, 1);
    wait_ms(delays->random_reads ? -ms * log(place) : ms);
  }
  return real(fd, buffer, size, offset);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset) { return slow_read(fd, buffer, size, offset); }
ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset) { return slow_read(fd, buffer, size, offset); }

/* The data is thrown away, so the delay stands in for the sync. */
int fsync(int fd) { wait_ms(delays->fsync_ms); return 0; }
int fdatasync(int fd) { return fsync(fd); }

/* A coordinator with no idle worker spins on this call, and would take one of the two cores. */
int sched_yield(void) { wait_ms(0.1); return 0; }
