// TensorFlow's servers listen on every interface. Preloaded, this keeps them to 127.0.0.1.
#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

int bind(int socket, const struct sockaddr* address, socklen_t size) {
  if (address->sa_family == AF_INET) {
    struct sockaddr_in narrow = *(const struct sockaddr_in*)address;
    narrow.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    return syscall(SYS_bind, socket, &narrow, sizeof narrow);
  }
  if (address->sa_family == AF_INET6) {
    struct sockaddr_in6 narrow = *(const struct sockaddr_in6*)address;
    narrow.sin6_addr = (struct in6_addr){.s6_addr = {[10] = 0xff, 0xff, 127, 0, 0, 1}};
    return syscall(SYS_bind, socket, &narrow, sizeof narrow);
  }
  return syscall(SYS_bind, socket, address, size);
}
