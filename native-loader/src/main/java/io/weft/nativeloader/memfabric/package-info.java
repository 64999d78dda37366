/** Internal: the big-memory layer of Huawei's MemFabric. */
package io.weft.nativeloader.memfabric;
