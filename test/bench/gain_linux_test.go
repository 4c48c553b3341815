package bench

import (
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/shuffled/shuffled/test/clustertest"
)

// Each node of BenchmarkGain reaches the store of input and output at storeRate, and the other nodes at linkRate, in bytes a second
// each way. That is a hundredth of a machine with 1 GB/s of storage and a 25 Gbit/s network.
const storeRate, linkRate = 10_000_000, 31_250_000

// BenchmarkGain runs a sort and a join of 400 MB on 1, 2, 4 and 8 nodes. Rate limits hold the nodes, so that this machine's cores do
// not. Scratch disks have no limit.
func BenchmarkGain(b *testing.B) {
	const rows, orders = 3_200_000, 800_000
	in := b.TempDir()
	shape(randomLine).writeAs(b, filepath.Join(in, "lines.txt"), rows+orders)
	keyedRows("order,item", drawKeys(orders, 0)).writeAs(b, filepath.Join(in, "items.csv"), 1+rows)
	keyedRows("order,customer", func(number int) int { return number }).writeAs(b, filepath.Join(in, "orders.csv"), 1+orders)
	syscall.Sync()
	stored := "node://store" + in
	jobs := [][]string{{"sort", stored + "/lines.txt"}, {"join", stored + "/items.csv", "--with", stored + "/orders.csv", "--on", "order"}}

	// One or two nodes take long and leave the cores nearly idle, so they run beside the others.
	results := map[int][]func() slowResult{}
	for _, nodes := range []int{1, 8, 2, 4} {
		for _, job := range jobs {
			result := startSlowJob(b, nodes, in, job)
			if results[nodes] = append(results[nodes], result); nodes > 2 {
				result()
			}
		}
	}
	b.ReportMetric(0, "ns/op")
	for i, job := range jobs {
		one := results[1][i]()
		for _, nodes := range []int{1, 2, 4, 8} {
			result := results[nodes][i]()
			if !sameParts(result.output, one.output) {
				b.Errorf("%s: the outputs of 1 and %d nodes differ: %+v and %+v", job[0], nodes, one.output, result.output)
			}
			b.Logf("%s on %d: %.1f s", job[0], nodes, result.seconds)
			b.ReportMetric(result.seconds, fmt.Sprint("s-", job[0], "-", nodes))
		}
		gain := one.seconds / results[8][i]().seconds
		if b.ReportMetric(gain, "x-"+job[0]); gain < 6 {
			b.Errorf("%s: 8 nodes are %.2f times as fast as one, and should be 6 times", job[0], gain)
		}
	}
}

type slowResult struct {
	seconds float64
	output  digest
}

// startSlowJob starts a cluster of that many nodes and a store, and a job on it. The job has about the 30 maps and 8 reducers
// that 1 GB gets by default.
func startSlowJob(b *testing.B, nodes int, in string, job []string) (wait func() slowResult) {
	c := clustertest.New(b)
	network := c.Network()
	for range nodes {
		network.Limit(network.Add("--memory", "1GiB", "--slots", "2"), linkRate)
	}
	// The store must run no task. A node gets none of a job whose plain paths it cannot see, so an empty input is hidden from it.
	out, empty := b.TempDir(), c.Write("hidden/empty"+filepath.Ext(job[1]), "")
	store := network.Add("--name", "store", "--share", in, "--share", out)
	for _, node := range c.Nodes[:nodes] {
		network.Connect(node, store, storeRate)
	}
	store.Wrap = append(store.Wrap, "sh", "-c", `mount -t tmpfs none "$0" && exec "$@"`, filepath.Dir(empty))
	for _, node := range c.Nodes {
		node.Start()
	}
	c.Settle()

	began := time.Now()
	submitted := c.Begin(c.Command(slices.Concat([]string{"submit"}, job,
		[]string{"-i", empty, "-o", "node://store" + out + "/out", "-r", "8", "--split-size", "12500KB"})...))
	var result clustertest.Result
	took := make(chan time.Duration, 1)
	go func() { result = submitted(); took <- time.Since(began) }()
	return sync.OnceValue(func() slowResult {
		seconds := (<-took).Seconds()
		if result.Exit != 0 {
			b.Fatalf("on %d nodes: %s", nodes, result.Stderr)
		}
		for _, node := range c.Nodes {
			node.Kill()
		}
		return slowResult{seconds, digestOf(b, filepath.Join(out, "out"))}
	})
}
