package rpc

// The headers that a client adds to each request.
const (
	// ClusterHeader names the cluster that the client first reached. A node of another cluster answers with spec.CauseUnseen.
	ClusterHeader = "Shuffled-Cluster"
	// ProtocolHeader gives the client's spec.Protocol.
	ProtocolHeader = "Shuffled-Protocol"
)

// Identity is a node's answer to a client's first request. The node gives it without asking the leader.
type Identity struct {
	Name     string `json:"name"`
	Cluster  string `json:"cluster"` // "" until the node has joined one
	Protocol int    `json:"protocol"`
}
