package attempt

import (
	"fmt"
	"maps"
	"net/http"

	"github.com/shuffled/shuffled/internal/data/store"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
)

// connections are a runner's connections to stores and to other nodes, which it keeps from one attempt to the next.
type connections struct {
	stores    *store.Client
	transport http.RoundTripper // nil where there is no cluster
	options   store.Options
}

func (p *connections) update(request *Request, tuning spec.Tuning) error {
	if p.transport == nil && request.Credential != nil {
		var err error
		if p.transport, err = transport.JobRoundTripper(request.Credential); err != nil {
			return fmt.Errorf("reading the job's credential: %w", err)
		}
	}
	if p.stores != nil && maps.Equal(p.options.Peers, request.Peers) && p.options.S3InstanceRole == tuning.S3InstanceRole &&
		p.options.Files == tuning.Files {
		return nil
	}
	p.close()
	p.options = store.Options{
		Peers: request.Peers, Transport: p.transport, Self: request.Node, Shares: request.Shares, S3InstanceRole: tuning.S3InstanceRole,
		Files: tuning.Files,
	}
	p.stores = store.New(p.options)
	return nil
}

func (p *connections) close() {
	if p.stores != nil {
		_ = p.stores.Close() // any error in writing has been reported by the part that was written
	}
}
