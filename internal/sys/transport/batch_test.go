package transport

import (
	"bytes"
	"crypto/tls"
	"io"
	"math/rand/v2"
	"net"
	"testing"
)

func TestABatchedWriteArrivesWholeWithNoLaterWrite(t *testing.T) {
	secret := newSecret(t)
	ours, theirs := net.Pipe()
	defer ours.Close()
	defer theirs.Close()
	server, client := newBatchedServer(ours, secret.tls), tls.Client(theirs, secret.tls)
	sent := make([]byte, 3*maxBatch)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	for _, size := range []int{minBatch + 1, 1, minBatch, 8 * recordSize, 8*recordSize + 1, 16*recordSize - 1, len(sent)} {
		written := make(chan error)
		go func() {
			_, err := server.Write(sent[:size])
			written <- err
		}()
		got := make([]byte, size)
		if _, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, sent[:size]) {
			t.Fatalf("a write of %d bytes arrived as others: %v", size, err)
		}
		if err := <-written; err != nil {
			t.Fatal(err)
		}
	}
}
