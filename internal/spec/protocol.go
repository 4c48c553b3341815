package spec

import "cmp"

// Protocol is the version of all that clients, nodes and workers say to each other, and of what a job holds until it is
// committed: its plans, its tasks' results and its staged parts. Programs of different versions refuse each other.
// A release that changes any of those must raise it. The first release sent no version in most places, so 0 means 1.
const Protocol = 2

// ClientMismatch is the error for a client and a node whose protocol versions differ. Either side may detect that.
func ClientMismatch(clientProtocol int, node string, nodeProtocol int) *Failure {
	return Failf(CauseRequest, "node %s speaks protocol %d, and this client protocol %d: use the same release of shuffled on both",
		node, cmp.Or(nodeProtocol, 1), cmp.Or(clientProtocol, 1))
}

// BinaryMismatch is the error for a Go job's binary that was built for another protocol version than the one that is to run it.
func BinaryMismatch(name string, built, running int) *Failure {
	return Failf(CauseRequest, "%s was built with a release of shuffled that speaks protocol %d, and this release speaks protocol %d: "+
		"rebuild it with this release, and run the job again", name, cmp.Or(built, 1), running)
}
