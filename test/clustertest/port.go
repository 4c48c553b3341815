package clustertest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync"
)

// Ports are chosen below the ephemeral range, so that no outgoing connection takes one while its node restarts.
const firstPort, ports = 10000, 11000

// claims holds the listeners that reserve this process's ports: see FreeAddr.
var claims sync.Map

// FreeAddr returns an unused loopback address, and reserves it against all test processes until this one exits. The
// reservation is a listener on the corresponding port of a second range.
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
