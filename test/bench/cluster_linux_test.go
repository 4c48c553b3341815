package bench

import (
	"fmt"
	"io"
	"net"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/test/clustertest"
)

// BenchmarkTwentyFiveNodes races the sort on 25 nodes against run. They share this machine's cores.
func BenchmarkTwentyFiveNodes(b *testing.B) {
	c := clustertest.Start(b, 25)
	flags := []string{"-r", "25", "--split-size", "20MB"}
	race(b, lines.by(c, "submit", flags...), lines.by(c, "run", flags...), sameParts)
}

// BenchmarkDelay has one reducer fetch from four nodes that are 20 ms away, and races its copy against plain TCP's
// of as many bytes from the same nodes. If round trips bound it, a hundred times the segments would take far longer.
func BenchmarkDelay(b *testing.B) {
	const count = 1_000_000
	c := clustertest.New(b)
	network := c.Network()
	for range 5 {
		node := network.Add("--memory", "1GiB")
		network.Delay(node, 10*time.Millisecond)
		node.Start()
	}
	c.Settle()
	input := shape(randomLine).write(b, count)

	for _, maps := range []int{10, 1000} {
		b.Run(fmt.Sprint(maps, "-segments"), func(b *testing.B) {
			var fetches, copies []float64
			for range pairs {
				reducer := fetchAtOnce(b, c, input, count*(lineWidth+1)/maps)
				fetches, copies = append(fetches, copyTime(reducer)), append(copies, plainCopy(b, c, reducer))
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(median(fetches), "s")
			b.ReportMetric(median(copies), "s-other")
			b.ReportMetric(median(copies)/median(fetches), "x")
		})
	}
}

// fetchAtOnce returns the attempt of a reducer that began when all maps were done. The first attempt fails to that end.
func fetchAtOnce(b *testing.B, c *clustertest.Cluster, input string, split int) spec.Attempt {
	status := c.Job("submit", "stream", "--mapper", "cat", "--reducer", `[ "$SHUFFLED_TRY" != 0 ] && wc -l`,
		"-i", input, "-o", "out", "--overwrite", "-r", "1", "--split-size", fmt.Sprint(split), "-D", "map.speculative=false")
	if got := strings.TrimSpace(c.Files("out")["part-r-00000"]); got != fmt.Sprint(status.Counters[spec.MapInputRecords]) {
		b.Fatalf("the reducer got %s lines", got)
	}
	var last spec.Attempt
	for _, node := range c.Nodes {
		for _, attempt := range node.Attempts(status.ID) {
			if attempt.ID.Task.Kind == spec.KindReduce && attempt.State == spec.Succeeded {
				last = attempt
			}
		}
	}
	return last
}

func copyTime(reducer spec.Attempt) (seconds float64) {
	for _, span := range reducer.Profile.Spans {
		if span.Phase == spec.PhaseCopy {
			seconds += (span.End - span.Start).Seconds()
		}
	}
	return seconds
}

// plainCopy moves the bytes that a reducer fetched along the same ways, over one TCP connection each.
func plainCopy(b *testing.B, c *clustertest.Cluster, reducer spec.Attempt) float64 {
	var copying errgroup.Group
	began := time.Now()
	for name, bytes := range reducer.Profile.Fetched {
		if name != reducer.Node {
			copying.Go(func() error { return send(c.Node(name), c.Node(reducer.Node), bytes) })
		}
	}
	if err := copying.Wait(); err != nil {
		b.Fatal(err)
	}
	return time.Since(began).Seconds()
}

func send(from, to *clustertest.Node, bytes int64) error {
	var listener net.Listener
	host, _, _ := net.SplitHostPort(from.Addr)
	if err := clustertest.OnHostOf(from, func() (err error) { listener, err = net.Listen("tcp", host+":0"); return err }); err != nil {
		return err
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write(make([]byte, bytes))
			_ = conn.Close()
		}
	}()
	return clustertest.OnHostOf(to, func() error {
		conn, err := net.Dial("tcp", listener.Addr().String())
		if err != nil {
			return err
		}
		defer conn.Close()
		_, err = io.CopyN(io.Discard, conn, bytes)
		return err
	})
}
