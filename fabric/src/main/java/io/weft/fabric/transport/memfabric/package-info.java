/** Internal: the transport over Huawei's MemFabric. */
package io.weft.fabric.transport.memfabric;
