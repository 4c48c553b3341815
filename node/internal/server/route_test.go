package server

import (
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

type namedNode struct{ Cluster }

func (namedNode) ID() string           { return "c" }
func (namedNode) Self() cluster.Member { return cluster.Member{Name: "n1"} }

func TestAClientOfAnotherProtocolVersionIsRefused(t *testing.T) {
	handler := (&Server{Cluster: namedNode{}}).requireRecipient(http.NotFoundHandler())
	for version, want := range map[string]string{
		"":                          "this client protocol 1", // The first release sends no version.
		"99":                        "this client protocol 99",
		strconv.Itoa(spec.Protocol): "404 page not found",
	} {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil), httptest.NewRecorder()
		request.Header.Set(rpc.ClusterHeader, "c")
		request.Header.Set(rpc.ProtocolHeader, version)
		if handler(answer, request); !strings.Contains(answer.Body.String(), want) {
			t.Errorf("version %q got %s", version, answer.Body)
		}
	}
}
