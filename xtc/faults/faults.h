// Makes the library's allocations and system calls fail, through the linker's --wrap.
#ifndef XTC_FAULTS_FAULTS_H
#define XTC_FAULTS_FAULTS_H

namespace xtc_test::faults {

// Fails the `nth` call from now, counting from 1. If `lasting`, every later one fails too.
void Arm(int nth, bool lasting);
void Disarm();

// From now on, no call but the `nth` fails.
void EndLasting();

// The name of the first call that was made to fail, or nullptr.
const char *First();

// Whether a call has been made to fail with this errno.
bool Gave(int errnum);

// Blocks from malloc and its kin that have not been freed.
int LiveBlocks();

} // namespace xtc_test::faults

#endif
