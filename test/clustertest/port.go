package clustertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports come from below those that the system hands to outgoing connections, so one stays free while its node restarts.
const firstPort, ports = 10000, 11000

// claims keeps the listeners on the twins of the ports that this process has been given.
var claims sync.Map

// FreeAddr returns a loopback address that nothing has bound, and that no test, in any process, is given while this one
// lives: whoever takes a port holds its twin in the next range.
func FreeAddr() string {
	for range 10 * ports {
		port := firstPort + rand.IntN(ports)
		claim, err := net.Listen("tcp", loopback(port+ports))
		if err != nil {
			continue
		}
		claims.Store(port, claim)
		if listener, err := net.Listen("tcp", loopback(port)); err == nil {
			_ = listener.Close()
			return loopback(port)
		}
	}
	panic("the tests hold all their ports, or all the files that they may open")
}

func loopback(port int) string { return fmt.Sprint("127.0.0.1:", port) }
