// Stands in front of the real UCX. MINOR_VERSION makes it claim another release, and LOCKABLE_BYTES
// makes it register no more than that in all, as an RDMA card does under a low ulimit -l.
#include <dlfcn.h>
#include <stdatomic.h>
#include <ucp/api/ucp.h>

#ifdef MINOR_VERSION
void ucp_get_version(unsigned *major, unsigned *minor, unsigned *release) {
  *major = 1;
  *minor = MINOR_VERSION;
  *release = 0;
}
#endif

#ifdef LOCKABLE_BYTES
ucs_status_t ucp_mem_map(ucp_context_h context, const ucp_mem_map_params_t *params, ucp_mem_h *made) {
  static atomic_size_t locked;
  if ((locked += params->length) > LOCKABLE_BYTES) {
    locked -= params->length;
    return UCS_ERR_IO_ERROR;
  }
  __typeof__(ucp_mem_map) *real = dlsym(dlopen("libucp.so.0", RTLD_LAZY), "ucp_mem_map");
  return real(context, params, made);
}
#endif
