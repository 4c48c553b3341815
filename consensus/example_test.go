package consensus_test

import (
	"context"
	"fmt"
	"log"
	"net"
	"os"
	"slices"

	"github.com/shuffled/shuffled/consensus"
)

// tape is a Machine that appends each command, and answers with all that it holds.
type tape []byte

func (t *tape) Apply(command []byte) []byte   { *t = append(*t, command...); return slices.Clone(*t) }
func (t *tape) Snapshot() ([]byte, error)     { return slices.Clone(*t), nil }
func (t *tape) Restore(snapshot []byte) error { *t = snapshot; return nil }

// A server founds a cluster, and proposes two commands once it leads. Each server's note is its address.
func Example() {
	dir, err := os.MkdirTemp("", "log")
	check(err)
	defer os.RemoveAll(dir)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)

	replicated, err := consensus.Open(consensus.Options{
		ID: "a", Dir: dir, Machine: new(tape), Listener: listener,
		Dial: func(ctx context.Context, server consensus.Server) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "tcp", server.Note)
		},
	})
	check(err)
	defer replicated.Close()
	check(replicated.Bootstrap([]consensus.Server{{ID: "a", Note: listener.Addr().String(), Voter: true}}))

	ctx, done := context.WithCancel(context.Background())
	defer done()
	replicated.Lead(ctx, func(term context.Context, _ uint64) {
		defer done()
		for _, command := range []string{"map", "reduce"} {
			answer, err := replicated.Propose(term, []byte(command))
			check(err)
			fmt.Println(replicated.Leader(), string(answer))
		}
	})
	// Output:
	// a map
	// a mapreduce
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
