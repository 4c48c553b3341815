package faults

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/rpc"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/test/clustertest"
)

func TestNoNodeHoldsALargeJobsAttemptsToListThem(t *testing.T) {
	t.Parallel()
	const each, size = 1000, 64 << 10
	c := clustertest.Start(t, 2)
	c.Write("in", "a\n")
	job := c.Job("submit", "wordcount", "-i", "in", "-o", "out").ID
	records := map[string]int{}
	for _, n := range c.Nodes {
		record, err := json.Marshal(spec.Attempt{Node: n.Name, Profile: spec.Profile{Unsplit: string(bytes.Repeat([]byte("x"), size))}})
		must(t, err)
		record = append(record, '\n')
		records[string(record)] = 0
		dir := filepath.Join(n.Dir, "data/logs", job)
		must(t, os.MkdirAll(dir, 0o700))
		must(t, os.WriteFile(filepath.Join(dir, "attempts.jsonl"), bytes.Repeat(record, each), 0o600))
	}
	secret, err := transport.LoadSecret(c.Path("secret"))
	must(t, err)
	client := &http.Client{Transport: secret.RoundTripper()}
	defer client.CloseIdleConnections()

	held := func() (sum int64) {
		for _, n := range c.Nodes {
			sum += clustertest.Resident(n.PID())
		}
		return sum
	}
	before, listed := held(), 0
	var samples []int64
	url := fmt.Sprintf("https://%s/v1/jobs/%s/attempts", c.Nodes[0].Addr, job)
	must(t, rpc.Exchange(t.Context(), client, http.MethodGet, url, http.NoBody, time.Minute, func(answer io.Reader) error {
		return rpc.EachLine(answer, func(line []byte) error {
			if listed == 0 {
				time.Sleep(3 * time.Second) // A slow reader must not make the nodes seem silent to each other.
			}
			if listed++; listed%100 == 1 {
				samples = append(samples, held())
			}
			records[string(line)]++
			return nil
		})
	}))
	for record, count := range records {
		if count != each {
			t.Errorf("%.80s is listed %d times, want %d", record, count, each)
		}
	}
	if grown := slices.Max(samples) - before; !clustertest.Raced() && grown > 2*each*size*3/4 {
		t.Errorf("the nodes took %s more", spec.Size(grown))
	}
}
