package io.weft.nativeloader;

/** The processors on which Weft calls into Linux, with the constants that differ among them. */
enum Architecture {
  X86_64(319, 0400000),
  AARCH64(279, 0100000);

  final long memfdCreateSyscall;
  final int openNoFollow;

  Architecture(long memfdCreateSyscall, int openNoFollow) {
    this.memfdCreateSyscall = memfdCreateSyscall;
    this.openNoFollow = openNoFollow;
  }

  /** Takes the JVM's {@code os.name} and {@code os.arch}. */
  static Architecture of(String system, String processor) throws NativeLibraryException {
    if (system.equals("Linux") && (processor.equals("amd64") || processor.equals("x86_64"))) {
      return X86_64;
    }
    if (system.equals("Linux") && processor.equals("aarch64")) {
      return AARCH64;
    }
    throw new NativeLibraryException(
        "native calls need Linux on x86-64 or aarch64, and this is " + system + " on " + processor,
        null);
  }
}
