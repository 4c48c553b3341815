package api

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
)

// wrongSecret is a transport whose nodes all hold another secret.
type wrongSecret struct{ asked atomic.Int64 }

func (s *wrongSecret) RoundTrip(*http.Request) (*http.Response, error) {
	s.asked.Add(1)
	return nil, ErrPermanent
}

func TestNodesThatWillNeverAnswerAreAskedOnce(t *testing.T) {
	var nodes wrongSecret
	_, err := NewClient([]string{"127.0.0.1:1", "127.0.0.1:2"}, &nodes).Nodes(t.Context())
	if !errors.Is(err, ErrNoCluster) || nodes.asked.Load() != 2 {
		t.Errorf("after %d requests: %v", nodes.asked.Load(), err)
	}
}

func TestANodeOfAnotherProtocolVersionIsRefusedByName(t *testing.T) {
	firstRelease := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		_, _ = w.Write([]byte(`{"name": "n1", "cluster": "c"}`))
	}))
	defer firstRelease.Close()
	addr := firstRelease.Listener.Addr().String()
	_, err := NewClient([]string{addr}, firstRelease.Client().Transport).Nodes(t.Context())
	if err == nil || !strings.Contains(err.Error(), "node n1 at "+addr+" speaks protocol 1") {
		t.Errorf("got %v", err)
	}
}
