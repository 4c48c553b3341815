package clustertest

// Exit says how a process that no longer runs has ended: its exit status, or the signal.
func (n *Node) Exit() string { return n.process.ProcessState.String() }
