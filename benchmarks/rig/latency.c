/* Preloaded into the replica, so that it waits for "storage" and two cores can carry 32 workers.
 * The delays begin once the file named by LATENCY_SWITCH exists. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

static double setting(const char *name) {
  static int on;
  on = on || access(getenv("LATENCY_SWITCH"), F_OK) == 0;
  return on ? atof(getenv(name)) : 0;
}

static void wait_ms(double ms) {
  if (ms > 0) usleep(ms * 1000);
}

static int is_slow_table(int fd) {
  char entry[40], target[1024] = {0};
  sprintf(entry, "/proc/self/fd/%d", fd);
  return readlink(entry, target, sizeof target - 1) > 0 && strstr(target, "/cold.ibd");
}

static ssize_t slow_read(int fd, void *buffer, size_t size, off_t offset) {
  static ssize_t (*real)(int, void *, size_t, off_t);
  if (!real) real = dlsym(RTLD_NEXT, "pread64");
  double ms = setting("LATENCY_READ_MS");
  if (ms > 0 && is_slow_table(fd)) {
    /* The golden ratio spreads pages evenly over (0, 1), and a page takes as long in every run. */
    double place = fmod((offset / 4096 + 1) * 0.6180339887498949, 1);
    wait_ms(setting("LATENCY_RANDOM") ? -ms * log(place) : ms);
  }
  return real(fd, buffer, size, offset);
}

ssize_t pread(int fd, void *buffer, size_t size, off_t offset) { return slow_read(fd, buffer, size, offset); }
ssize_t pread64(int fd, void *buffer, size_t size, off64_t offset) { return slow_read(fd, buffer, size, offset); }

/* The data is thrown away, so the delay stands in for the sync. */
int fsync(int fd) { wait_ms(setting("LATENCY_FSYNC_MS")); return 0; }
int fdatasync(int fd) { return fsync(fd); }

/* A coordinator with no idle worker spins on this call, and would take one of the two cores. */
int sched_yield(void) { wait_ms(0.1); return 0; }
