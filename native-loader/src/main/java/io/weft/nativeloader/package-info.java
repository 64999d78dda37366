/** Internal: finds native libraries, binds them through JNA and turns their errors into Java's. */
package io.weft.nativeloader;
