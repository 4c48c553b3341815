package consensus

import (
	"context"
	"strings"

	"github.com/hashicorp/raft"
)

// Server is a member of the cluster, as the log records it.
type Server struct {
	ID string
	// Note is the caller's own text, such as where to find the server. It stays as it was when the server was added.
	Note string
	// Voter is false for a server that only receives the log.
	Voter bool
}

// Servers returns the members. The last change among them may not be committed yet.
func (l *Log) Servers() []Server { return servers(l.raft.GetConfiguration().Configuration()) }

// Add adds a server, or promotes a known one. It never demotes one. Adding an unreachable voter can cost the cluster its
// majority, so add a server as a non-voter first.
func (l *Log) Add(ctx context.Context, server Server) error {
	for _, known := range l.Servers() {
		if known.ID == server.ID {
			server.Note = known.Note // changing the address would be a data race in Raft
		}
	}
	add := l.raft.AddNonvoter
	if server.Voter {
		add = l.raft.AddVoter
	}
	return l.await(ctx, func() raft.Future { return add(raft.ServerID(server.ID), server.address(), 0, 0) })
}

// Demote turns a voter into a non-voter.
func (l *Log) Demote(ctx context.Context, id string) error {
	return l.await(ctx, func() raft.Future { return l.raft.DemoteVoter(raft.ServerID(id), 0, 0) })
}

// Remove takes a server out of the cluster.
func (l *Log) Remove(ctx context.Context, id string) error {
	return l.await(ctx, func() raft.Future { return l.raft.RemoveServer(raft.ServerID(id), 0, 0) })
}

// address returns "ID note". The transport dials by ID, so Raft's address field is free to carry the note. The ID is
// included because Raft requires addresses to be unique.
func (s Server) address() raft.ServerAddress { return raft.ServerAddress(s.ID + " " + s.Note) }

func configuration(servers []Server) raft.Configuration {
	var config raft.Configuration
	for _, server := range servers {
		suffrage := raft.Nonvoter
		if server.Voter {
			suffrage = raft.Voter
		}
		config.Servers = append(config.Servers, raft.Server{ID: raft.ServerID(server.ID), Address: server.address(), Suffrage: suffrage})
	}
	return config
}

func servers(config raft.Configuration) []Server {
	list := make([]Server, len(config.Servers))
	for i, server := range config.Servers {
		_, note, _ := strings.Cut(string(server.Address), " ")
		list[i] = Server{ID: string(server.ID), Note: note, Voter: server.Suffrage == raft.Voter}
	}
	return list
}

func voters(servers []Server) []string {
	var ids []string
	for _, server := range servers {
		if server.Voter {
			ids = append(ids, server.ID)
		}
	}
	return ids
}
