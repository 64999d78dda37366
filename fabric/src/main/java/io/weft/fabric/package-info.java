/**
 * The fabric: processes that own heaps and reach each other's by put and get. Only this package is
 * public API; its sub-packages are internal and change without notice.
 */
package io.weft.fabric;
