package faults

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/client/api"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/shuffle"
	"github.com/shuffled/shuffled/test/clustertest"
)

const mib = 1 << 20

// tiny describes a word count of the cluster's file "in".
func tiny(c *clustertest.Cluster, number int64) spec.Job {
	return spec.Job{
		ID: spec.NewJobID(), Name: "wordcount", Output: spec.Output{Path: c.Path("outputs", fmt.Sprint(number))},
		Steps: []spec.Step{{Name: "wordcount", Program: spec.Program{Builtin: "wordcount"}, Inputs: []spec.Input{{Path: c.Path("in")}}}},
	}
}

// atOnce runs that many clients, each with connections of its own, and spread over the nodes.
func atOnce(c *clustertest.Cluster, clients int, work func(*api.Client) error) error {
	secret, err := transport.LoadSecret(c.Path("secret"))
	if err != nil {
		return err
	}
	var group errgroup.Group
	for i := range clients {
		client := api.NewClient([]string{c.Nodes[i%len(c.Nodes)].Addr}, secret.RoundTripper())
		group.Go(func() error { return work(client) })
	}
	return group.Wait()
}

// watchMemory samples each node with its workers. The function that it returns gives the most that each held.
func watchMemory(t *testing.T, c *clustertest.Cluster) (peaks func() []int64) {
	var mu sync.Mutex
	most := make([]int64, len(c.Nodes))
	go func() {
		for ; t.Context().Err() == nil; time.Sleep(100 * time.Millisecond) {
			mu.Lock()
			for i, n := range c.Nodes {
				most[i] = max(most[i], clustertest.Resident(clustertest.Family(n.PID())...)/mib)
			}
			mu.Unlock()
		}
	}()
	return func() []int64 {
		mu.Lock()
		defer mu.Unlock()
		return slices.Clone(most)
	}
}

// stallFetchers starts fetches of a node's map output that read only their first bytes, until the test ends.
func stallFetchers(t *testing.T, c *clustertest.Cluster, n *clustertest.Node, job string, fetchers int) {
	outputs, _ := filepath.Glob(filepath.Join(n.Dir, "data/scratch/*", job, "*-map-0000[0-2]-*"))
	output, err := shuffle.Verify(outputs[0])
	must(t, err)
	secret, err := transport.LoadSecret(c.Path("secret"))
	must(t, err)
	client := http.Client{Transport: secret.PeerRoundTripper()}
	name := filepath.Base(outputs[0])
	fetch := string(append(binary.LittleEndian.AppendUint32(make([]byte, 12), output.IndexSum), byte(len(name)))) + name // see shuffle/protocol.go
	for range fetchers {
		answer, err := client.Post("https://"+n.Addr+"/v1/shuffle/"+job, "application/octet-stream", strings.NewReader(fetch))
		must(t, err)
		t.Cleanup(func() { _ = answer.Body.Close() })
		_, err = io.CopyN(io.Discard, answer.Body, 1<<10) // more than a refusal has
		must(t, err)
	}
}

func TestLongAFloodOfClientsJobsAndFetchersKeepsTheMemoryPromise(t *testing.T) {
	needLong(t)
	const memory, allowance, clients = 128, 96, 200
	c := clustertest.Start(t, 3, "--memory", fmt.Sprint(memory, "MiB"))
	c.Write("in", "a b a\n")
	check, peaks := watchPeace(t, c), watchMemory(t, c)

	// Each node finishes a map that overflows its buffer, and keeps that worker at a second. So no other job gets a slot.
	held := newGated(t, c, "held", 6, 1)
	held.mapper, held.reducer = "yes $(seq -s, 99) | head -c 150000000", "wc -l"
	held.submit("-D", "task.timeout=0").holdInMaps(3)
	t.Logf("MiB with full buffers: %v", peaks())

	var number, accepted atomic.Int64
	start := time.Now()
	must(t, atOnce(c, clients, func(client *api.Client) error {
		for {
			_, err := client.Submit(t.Context(), tiny(c, number.Add(1)))
			if failure, ok := errors.AsType[*spec.Failure](err); ok && strings.Contains(failure.Message, "the limit is 10000 jobs") {
				return nil
			} else if err != nil {
				return err
			}
			accepted.Add(1)
		}
	}))
	if accepted.Load() != spec.MaxQueuedJobs-1 {
		t.Errorf("%d jobs were accepted beside the first", accepted.Load())
	}
	t.Logf("MiB with a full queue, after %s: %v", time.Since(start).Round(time.Second), peaks())
	mentions(t, c.Expect(2, "submit", "sort", "-i", "in", "-o", "out").Stderr, "queue is full", "10000")

	stallFetchers(t, c, c.Leader(), held.id, 500)
	t.Logf("MiB with stalled fetchers too: %v", peaks())
	must(t, atOnce(c, clients, func(client *api.Client) error {
		jobs, err := client.Jobs(t.Context())
		if err == nil && len(jobs) != spec.MaxQueuedJobs {
			err = fmt.Errorf("%d jobs are listed", len(jobs))
		}
		_, also := client.Status(t.Context(), held.id)
		return errors.Join(err, also)
	}))
	t.Logf("MiB once all clients have listed the jobs: %v", peaks())
	if slices.Max(peaks()) > memory+allowance {
		t.Errorf("a node and its workers may hold %d MiB", memory+allowance)
	}
	check()
}

// footprint is what a node holds while it is idle.
type footprint struct{ memory, goroutines, openFiles, dataFiles, dataBytes int64 }

func measure(t *testing.T, c *clustertest.Cluster, n *clustertest.Node) (f footprint) {
	secret, err := transport.LoadSecret(c.Path("secret"))
	must(t, err)
	client := &http.Client{Transport: secret.RoundTripper()}
	defer client.CloseIdleConnections()
	url := fmt.Sprintf("https://%s/v1/nodes/%s/pprof/goroutine?debug=1", n.Addr, n.Name)
	must(t, rpc.Exchange(t.Context(), client, http.MethodGet, url, bytes.NewReader(nil), time.Minute, func(profile io.Reader) error {
		_, err := fmt.Fscanf(profile, "goroutine profile: total %d", &f.goroutines)
		return err
	}))
	open, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", n.PID()))
	must(t, err)
	f.memory, f.openFiles = clustertest.Resident(n.PID()), int64(len(open))
	must(t, filepath.Walk(filepath.Join(n.Dir, "data"), func(_ string, info fs.FileInfo, err error) error {
		if err == nil {
			f.dataFiles, f.dataBytes = f.dataFiles+1, f.dataBytes+info.Size()
		}
		return nil
	}))
	return f
}

func TestLongANodeStopsGrowing(t *testing.T) {
	needLong(t)
	c := clustertest.Start(t, 3, "--slots", "6")
	c.Write("in", "a b a\n")
	var number atomic.Int64
	var first atomic.Pointer[string]
	after := func(jobs int64) (all []footprint) {
		must(t, atOnce(c, 18, func(client *api.Client) error {
			for n := number.Add(1); n <= jobs; n = number.Add(1) {
				status, err := client.Submit(t.Context(), tiny(c, n))
				if err == nil {
					status, err = client.Watch(t.Context(), status.ID, func(spec.Status) {})
				}
				if err != nil || status.State != spec.Succeeded {
					return errors.Join(err, fmt.Errorf("job %d is %s: %s", n, status.State, status.Error))
				}
				first.CompareAndSwap(nil, &status.ID)
			}
			return nil
		}))
		number.Store(jobs)
		time.Sleep(35 * time.Second) // for housekeeping, and for idle connections to close
		for _, n := range c.Nodes {
			all = append(all, measure(t, c, n))
			t.Logf("%s after %d jobs: %+v", n.Name, jobs, all[len(all)-1])
		}
		return all
	}

	// A further thousand jobs turn over all that the cluster remembers.
	before, later := after(2000), after(3000)
	for i, was := range before {
		if now := later[i]; now.memory > was.memory*5/4 || now.goroutines > was.goroutines+10 || now.openFiles > was.openFiles+10 ||
			now.dataFiles > was.dataFiles*11/10 || now.dataBytes > was.dataBytes*11/10 {
			t.Errorf("%s has grown", c.Nodes[i].Name)
		}
	}
	if jobs, err := c.Client().Jobs(t.Context()); err != nil || len(jobs) != spec.MaxFinishedJobs {
		t.Errorf("the cluster remembers %d jobs (%v)", len(jobs), err)
	}
	mentions(t, c.Expect(2, "status", *first.Load()).Stderr, "remembers the last 1000")
}
