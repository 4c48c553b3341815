package server

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/node/internal/blobs"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

type soleVoter struct{}

func (soleVoter) Self() cluster.Member        { return cluster.Member{ID: "a", Alive: true, Voter: true} }
func (v soleVoter) Members() []cluster.Member { return []cluster.Member{v.Self()} }

// accepted is a listener that has one connection.
type accepted chan net.Conn

func (l accepted) Accept() (net.Conn, error) {
	if conn, open := <-l; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (l accepted) Close() error { close(l); return nil }
func (accepted) Addr() net.Addr { return &net.TCPAddr{} }

// A pause in the content stands for a slow sync: in both, no byte moves while the blob is being stored.
func TestANodeThatIsStoringABlobGivesSignsOfLife(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, err := blobs.Open(t.TempDir(), soleVoter{}, nil)
		if err != nil {
			t.Fatal(err)
		}
		mux := http.NewServeMux()
		mux.Handle("PUT /{job}/{hash}", handle((&Server{Blobs: store}).upload))
		ours, theirs := net.Pipe()
		listener, server := make(accepted, 1), http.Server{Handler: mux}
		listener <- theirs
		go func() { _ = server.Serve(listener) }()
		defer server.Close()
		client := &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) { return ours, nil }}}

		content, source := io.Pipe()
		go func() {
			_, _ = io.WriteString(source, "slow ")
			time.Sleep(time.Minute)
			_, _ = io.WriteString(source, "disk")
			_ = source.Close()
		}()
		hash := spec.Hash(fmt.Sprintf("%x", sha256.Sum256([]byte("slow disk"))))
		err = rpc.Exchange(t.Context(), client, http.MethodPut, "http://node/job/"+string(hash), content, 5*time.Second, func(io.Reader) error { return nil })
		if stored, _ := os.ReadFile(store.Path("job", hash)); err != nil || string(stored) != "slow disk" {
			t.Errorf("stored %q, with the error %v", stored, err)
		}
	})
}
