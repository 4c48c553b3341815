package blobs

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/node/internal/cluster"
)

const (
	// stallTimeout is how long a copy may stall before the next node is tried.
	stallTimeout = 3 * time.Second
	// maxInline is the most bytes of blobs that are sent inside a Pull.
	maxInline = 64 << 10
)

// Pull asks a node to fetch the blobs of a job that it lacks.
type Pull struct {
	Hashes []spec.Hash `json:"hashes"`
	// From is the ID of a node that has them.
	From string `json:"from,omitempty"`
	// Inline holds the content of the small blobs, which saves a request for each.
	Inline [][]byte `json:"enclosed,omitempty"`
}

// Fetch returns once this node has all of the blobs.
func (s *Store) Fetch(ctx context.Context, job string, pull Pull) error {
	for _, hash := range pull.Hashes {
		if err := CheckHash(hash); err != nil {
			return err
		}
		// Callers share one download. If its owner gives up, the next of them takes over.
		for !s.has(job, hash) {
			select {
			case got := <-s.fetching.DoChan(s.Path(job, hash), func() (any, error) { return nil, s.download(ctx, job, hash, pull.From) }):
				if got.Err != nil && (ctx.Err() != nil || !errors.Is(got.Err, context.Canceled)) {
					return got.Err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
	}
	return nil
}

// FetchAndSync is Fetch, and also makes the blobs durable, so that this node can count towards their majority.
func (s *Store) FetchAndSync(ctx context.Context, job string, pull Pull) error {
	for _, content := range pull.Inline {
		if s.has(job, spec.Hash(fmt.Sprintf("%x", sha256.Sum256(content)))) {
			continue
		}
		if _, err := s.Add(job, bytes.NewReader(content)); err != nil {
			return err
		}
	}
	if err := s.Fetch(ctx, job, pull); err != nil {
		return err
	}
	return s.syncJob(job)
}

func (s *Store) download(ctx context.Context, job string, hash spec.Hash, from string) error {
	if s.verify(job, hash); s.has(job, hash) {
		return nil
	}
	holders := s.others()
	rank := func(m cluster.Member) int {
		return slices.Index([]bool{m.ID == from, m.Alive && m.Voter, m.Alive, true}, true)
	}
	slices.SortStableFunc(holders, func(a, b cluster.Member) int { return rank(a) - rank(b) })
	var first error
	for _, holder := range holders {
		err := s.request(ctx, http.MethodGet, holder, job+"/blobs/"+string(hash), nil, func(body io.Reader) error { return s.Put(job, hash, body) })
		if err == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		first = cmp.Or(first, err)
	}
	return spec.Failf(spec.CauseUnavailable, "node %s cannot get a file of job %s, %s, which is missing or damaged there, from another node: %v; "+
		"start a node that has it, or submit the job again",
		s.peers.Self().Name, job, s.Path(job, hash), cmp.Or(first, errors.New("there is none")))
}

func (s *Store) others() []cluster.Member {
	self := s.peers.Self().ID
	return slices.DeleteFunc(slices.Clone(s.peers.Members()), func(m cluster.Member) bool { return m.ID == self })
}

// Replicate copies blobs from this node, and returns once a majority of the voters has them. The other voters fetch them later.
func (s *Store) Replicate(ctx context.Context, job string, hashes ...spec.Hash) error {
	asked := slices.DeleteFunc(s.others(), func(m cluster.Member) bool { return !m.Voter })
	voters, have := len(asked), 0
	answers := make(chan error, voters+1)
	if s.peers.Self().Voter {
		voters++
		go func() { answers <- s.syncJob(job) }()
	}
	for _, voter := range asked {
		// A request is left to finish even once the majority is there: ending it would cost its connection.
		go func() { answers <- s.Send(context.WithoutCancel(ctx), voter, job, hashes) }()
	}
	why := errors.New("this node has not joined a cluster")
	for pending := voters; have <= voters/2; pending-- {
		if pending == 0 {
			return spec.Failf(spec.CauseUnavailable, "the job's files reached %d of %d voters, which is no majority: %v", have, voters, why)
		}
		select {
		case err := <-answers:
			if why = cmp.Or(err, why); err == nil {
				have++
			}
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
}

// Send returns once another node has the blobs.
func (s *Store) Send(ctx context.Context, to cluster.Member, job string, hashes []spec.Hash) error {
	pull, err := json.Marshal(Pull{Hashes: hashes, From: s.peers.Self().ID, Inline: s.inlineContents(job, hashes)})
	if err != nil {
		return err
	}
	return s.request(ctx, http.MethodPost, to, job+"/blobs", pull, func(body io.Reader) error {
		_, err := io.Copy(io.Discard, body)
		return err
	})
}

// inlineContents returns the content of as many blobs as fit in maxInline. The receiver downloads the others, and any that
// arrives damaged.
func (s *Store) inlineContents(job string, hashes []spec.Hash) (contents [][]byte) {
	room := int64(maxInline)
	for _, hash := range hashes {
		if info, err := os.Stat(s.Path(job, hash)); err != nil || info.Size() > room {
			continue
		}
		if content, err := os.ReadFile(s.Path(job, hash)); err == nil {
			contents, room = append(contents, content), room-int64(len(content))
		}
	}
	return contents
}

func (s *Store) request(ctx context.Context, method string, peer cluster.Member, path string, body []byte, read func(io.Reader) error) error {
	url := fmt.Sprintf("https://%s/v1/peers/%s/jobs/%s", peer.Addr, peer.ID, path)
	if err := rpc.Exchange(ctx, s.client, method, url, bytes.NewReader(body), stallTimeout, read); err != nil {
		return fmt.Errorf("%s: %w", peer.Name, err)
	}
	return nil
}
