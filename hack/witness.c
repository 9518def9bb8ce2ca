// Preloaded by container.py into every process of an image. The loader's own log names libraries, but not the program's file.
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

__attribute__((constructor)) static void record(void) {
  char name[64], program[4096] = {0};
  // A file for each user, since one user cannot append to another's.
  snprintf(name, sizeof name, "/run/witness/programs.%d", geteuid());
  int file = open(name, O_WRONLY | O_APPEND | O_CREAT, 0644);
  if (file < 0) return;
  if (readlink("/proc/self/exe", program, sizeof program - 1) > 0) dprintf(file, "started program: %s\n", program);
  close(file);
}
