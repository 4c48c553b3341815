package shuffle

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

// A fakeTransport is an HTTP transport that a test can break, and that works under synctest's clock.
type fakeTransport func(*http.Request, fetchRequest) (io.Reader, error)

func (w fakeTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	body, err := w(request, must(parseRequest(must(io.ReadAll(must(request.GetBody()))))))
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(body)}, nil
}

// response is what the real handler answers.
func (r *testNode) response(request *http.Request) *bytes.Buffer {
	recorder := httptest.NewRecorder()
	Handler(r.locate).ServeHTTP(recorder, request)
	return recorder.Body
}

// A silentBody sends nothing until its request ends.
type silentBody struct{ request *http.Request }

func (s silentBody) Read([]byte) (int, error) {
	<-s.request.Context().Done()
	return 0, s.request.Context().Err()
}

func TestOneRequestFetchesManySegmentsAndResumesAtAnOffset(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(4, 3000, 1e9)
	sources := at(r.server, r.runMaps(MapOptions{}, splits)...)
	for _, pool := range []int64{0, 1} {
		var requests []fetchRequest
		breaking := fakeTransport(func(request *http.Request, asked fetchRequest) (io.Reader, error) {
			requests = append(requests, asked)
			return io.LimitReader(r.response(request), 100_000), nil // a block and a half
		})
		stats := r.reduce(ReduceOptions{Transport: breaking, Fetchers: 1, Pool: pool}, sources, sorted(splits...))
		if len(slices.Collect(requests[0].segments)) != 4 || requests[1].offset == 0 || stats.FailedFetches != int64(len(requests)-1) {
			t.Errorf("%d failures in the requests %+v", stats.FailedFetches, requests)
		}
	}
}

func TestFetchersLimitsTheCopiesAtOnce(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(12, 1, 10)
	sources := at(r.server, r.runMaps(MapOptions{}, splits)...)
	for fetchers, want := range map[int]int64{0: 5, 1: 1, 3: 3} {
		synctest.Test(t, func(t *testing.T) {
			var waiting atomic.Int64
			gate := make(chan struct{})
			gated := fakeTransport(func(request *http.Request, _ fetchRequest) (io.Reader, error) {
				waiting.Add(1)
				<-gate
				return r.response(request), nil
			})
			go func() {
				if synctest.Wait(); waiting.Load() != want {
					t.Errorf("%d requests at once, want %d", waiting.Load(), want)
				}
				close(gate)
			}()
			r.in(t).reduce(ReduceOptions{Transport: gated, Fetchers: fetchers}, sources, sorted(splits...))
		})
	}
}

// in returns a copy of the node that reports failures to a subtest.
func (r *testNode) in(t *testing.T) *testNode {
	inner := *r
	r.serial += 1000
	inner.TB = t
	return &inner
}

// replacing makes options that answer a fetch failure of any of the sources with its replacement.
func replacing(sources, replacements []Source, heard func(error)) ReduceOptions {
	feed := feedOf(sources...)
	return ReduceOptions{Maps: len(sources), Sources: feed.next, FetchFailed: func(source Source, reason error) {
		heard(reason)
		feed <- replacements[source.Map : source.Map+1]
	}}
}

func TestASilentHostIsReportedAfterTheTimeouts(t *testing.T) {
	r, splits := newTestNode(t, MinMemory), makeSplits(1, 10, 10)
	local := r.runMaps(MapOptions{}, splits)
	for want, silent := range map[time.Duration]fakeTransport{
		7 * time.Second: func(request *http.Request, _ fetchRequest) (io.Reader, error) {
			_, err := silentBody{request}.Read(nil)
			return nil, err
		},
		11 * time.Second: func(request *http.Request, _ fetchRequest) (io.Reader, error) { return silentBody{request}, nil },
		(3*11*1000 + 100 + 200) * time.Millisecond: func(request *http.Request, _ fetchRequest) (io.Reader, error) {
			return io.MultiReader(io.LimitReader(r.response(request), 100), silentBody{request}), nil
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			options := replacing(at(r.server, local...), local, func(reason error) {
				if !errors.Is(reason, errStalled) {
					t.Error(reason)
				}
			})
			options.Transport, options.ConnectTimeout, options.ReadTimeout = silent, 7*time.Second, 11*time.Second
			if r.in(t).reduce(options, nil, sorted(splits...)); time.Since(start) != want {
				t.Errorf("the reducer waited %v on the test's clock, want %v", time.Since(start), want)
			}
		})
	}
}

func TestAHostThatComesBackIsTriedWithBackoffUntilThen(t *testing.T) {
	r, splits := newTestNode(t, MinMemory), makeSplits(10, 10, 10)
	sources := at(r.server, r.runMaps(MapOptions{}, splits)...)
	synctest.Test(t, func(t *testing.T) {
		var refused atomic.Int64
		start, reported := time.Now(), map[int]bool{}
		down := fakeTransport(func(request *http.Request, _ fetchRequest) (io.Reader, error) {
			if time.Since(start) < time.Minute {
				refused.Add(1)
				return nil, errors.New("connection refused")
			}
			return r.response(request), nil
		})
		stats := r.in(t).reduce(ReduceOptions{Transport: down, FetchFailed: func(source Source, _ error) {
			if reported[source.Map] = true; time.Since(start) < maxUnreachable {
				t.Error("a failure was reported at once")
			}
		}}, sources, sorted(splits...))
		if refused.Load() > 25 || stats.FailedFetches != refused.Load() || len(reported) != 10 {
			t.Errorf("%d tries, %d counted, and reports of %d maps", refused.Load(), stats.FailedFetches, len(reported))
		}
	})
}

func TestAReplacementEndsTheWaitForAFrozenHost(t *testing.T) {
	r, splits := newTestNode(t, MinMemory), makeSplits(1, 10, 10)
	local := r.runMaps(MapOptions{}, splits)
	synctest.Test(t, func(t *testing.T) {
		start, feed := time.Now(), feedOf(at(r.server, local...)...)
		frozen := fakeTransport(func(request *http.Request, _ fetchRequest) (io.Reader, error) {
			feed <- local
			return silentBody{request}, nil
		})
		if r.in(t).reduce(ReduceOptions{Maps: 1, Sources: feed.next, Transport: frozen}, nil, sorted(splits...)); time.Since(start) > 0 {
			t.Errorf("the reducer waited %v on the test's clock", time.Since(start))
		}
	})
}

func TestOnlyOneSourceOfAMapIsTaken(t *testing.T) {
	r := newTestNode(t, MinMemory)
	old, fresh := r.runMap(0, MapOptions{}, []record{{"old", ""}}).local, r.runMap(0, MapOptions{}, []record{{"fresh", ""}}).local
	last := r.runMap(1, MapOptions{}, []record{{"last", ""}}).local
	synctest.Test(t, func(t *testing.T) {
		feed := feedOf(at(r.server, old)...)
		late := fakeTransport(func(request *http.Request, _ fetchRequest) (io.Reader, error) {
			feed <- []Source{fresh}
			synctest.Wait()
			feed <- []Source{old, fresh, last}
			return r.response(request), nil
		})
		r.in(t).reduce(ReduceOptions{Maps: 2, Sources: feed.next, Transport: late}, nil, []record{{"fresh", ""}, {"last", ""}})
	})
}

func TestDamagedOutputIsReportedAndReplaced(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(3, 1500, 100)
	intact := r.runMaps(MapOptions{}, splits)
	for want, damage := range map[string]func(*Source){
		"no such file":      func(s *Source) { _ = os.RemoveAll(s.Dir) },
		"end in an index":   func(s *Source) { _ = os.Truncate(outputPath(s.Dir), 100_000) },
		"block fails":       func(s *Source) { flip(t, s.Dir, 100_000) },
		"page of the index": func(s *Source) { flip(t, s.Dir, must(os.Stat(outputPath(s.Dir))).Size()-40) },
		"the map reported":  func(s *Source) { s.IndexSum++ },
	} {
		damaged := slices.Clone(intact)
		damaged[1] = r.runMap(1, MapOptions{}, splits[1]).local
		damage(&damaged[1])
		for _, sources := range [][]Source{damaged, at(r.server, damaged...)} {
			for _, pool := range []int64{1, 1e6} {
				var reasons []error
				options := replacing(sources, intact, func(reason error) { reasons = append(reasons, reason) })
				options.Pool, options.Fetchers = pool, 1
				stats := r.reduce(options, nil, sorted(splits...))
				if len(reasons) == 0 || !strings.Contains(reasons[0].Error(), want) || stats.FailedFetches == 0 || stats.Segments != 3 {
					t.Errorf("reports %q, want %q; %+v", reasons, want, stats)
				}
			}
		}
	}
}

func TestAFetchFailureIsReportedUntilTheSourceIsReplaced(t *testing.T) {
	r, splits := newTestNode(t, MinMemory), makeSplits(1, 10, 10)
	local := r.runMaps(MapOptions{}, splits)
	synctest.Test(t, func(t *testing.T) {
		reports, feed := 0, feedOf(Source{Dir: t.TempDir()})
		r.in(t).reduce(ReduceOptions{Maps: 1, Sources: feed.next, FetchFailed: func(Source, error) {
			if reports++; reports == 3 {
				feed <- local
			}
		}}, nil, sorted(splits...))
	})
}

func TestDamageFoundInTheFinalMergeLosesTheSource(t *testing.T) {
	r := newTestNode(t, 8<<20)
	sources := r.runMaps(MapOptions{}, makeSplits(3, 3000, 1e9))
	flip(t, sources[0].Dir, 100_000)
	flip(t, sources[2].Dir, 290_000)
	var reported []int
	_, _, err := r.tryReduce(ReduceOptions{FetchFailed: func(s Source, _ error) { reported = append(reported, s.Map) }}, sources)
	if !errors.Is(err, ErrSourceLost) || errors.Is(err, ErrScratch) || !slices.Equal(reported, []int{0, 2}) {
		t.Errorf("%v, with reports of the maps %v", err, reported)
	}
}

func TestTheHandlerRefusesBadRequests(t *testing.T) {
	r := newTestNode(t, MinMemory)
	source := r.runMap(0, MapOptions{}, []record{{"k", "v"}}).local
	ask := func(partition, offset int) string {
		return string(appendSegmentRequest(appendRequestHead(nil, partition, int64(offset)), source.Attempt, source.IndexSum))
	}
	for _, c := range []struct {
		method, job, body string
		status            int
		want              string
	}{
		{"POST", "job", ask(0, 0), 200, "kv"},
		{"POST", "another", ask(0, 0), 200, "not here"},
		{"POST", "job", ask(1, 0), 200, "no partition 1"},
		{"POST", "job", ask(-1, 0), 200, "no partition -1"},
		{"POST", "job", ask(0, -1), 200, "outside"},
		{"POST", "job", ask(0, 17), 200, "outside"},
		{"POST", "job", "", 400, "bad fetch"},
		{"POST", "job", ask(0, 0)[:20], 400, "cut off"},
		{"POST", "job", ask(0, 0) + "x", 400, "cut off"},
		{"POST", "job", strings.Repeat(" ", maxRequestBytes) + "{}", 400, "too large"},
		{"POST", "job", ask(0, 0) + strings.Repeat(ask(0, 0)[requestHead:], maxRequestSegments), 400, "limit of 1024"},
		{"GET", "job", "", 405, ""},
	} {
		recorder := httptest.NewRecorder()
		Handler(r.locate).ServeHTTP(recorder, httptest.NewRequest(c.method, fetchPath+c.job, strings.NewReader(c.body)))
		if recorder.Code != c.status || !strings.Contains(recorder.Body.String(), c.want) {
			t.Errorf("%s %.60q: %d %q", c.method, c.body, recorder.Code, recorder.Body)
		}
	}
}

func fetchOf(source Source) *http.Request {
	body := appendSegmentRequest(appendRequestHead(nil, 0, 0), source.Attempt, source.IndexSum)
	return must(http.NewRequest(http.MethodPost, "http://node"+fetchPath+"job", bytes.NewReader(body)))
}

// A stalledFetcher blocks every write until the test releases it.
type stalledFetcher struct {
	http.ResponseWriter
	stalled *sync.WaitGroup
	ctx     context.Context
}

func (s stalledFetcher) Write([]byte) (int, error) {
	s.stalled.Done()
	<-s.ctx.Done()
	return 0, s.ctx.Err()
}

func TestStalledFetchersHoldLittleMemoryNoFileAndNobodyUp(t *testing.T) {
	r, splits := newTestNode(t, 8<<20), makeSplits(1, 5000, 1e9)
	sources, handler := r.runMaps(MapOptions{}, splits), Handler(r.locate)
	usage := func() (heap int64, files int) {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		dir := must(os.Open("/dev/fd"))
		defer dir.Close()
		return int64(stats.HeapAlloc), len(must(dir.Readdirnames(0)))
	}
	heap, files := usage()
	var stalled, served sync.WaitGroup
	ctx, letGo := context.WithCancel(t.Context())
	defer served.Wait()
	defer letGo()
	for range 500 {
		stalled.Add(1)
		served.Go(func() { handler.ServeHTTP(stalledFetcher{httptest.NewRecorder(), &stalled, ctx}, fetchOf(sources[0])) })
	}
	stalled.Wait()
	if heapNow, filesNow := usage(); heapNow-heap > 24<<20 || filesNow > files {
		t.Errorf("they hold %d MiB and %d files", (heapNow-heap)>>20, filesNow-files)
	}
	r.reduce(ReduceOptions{}, at(r.serve(handler), sources...), sorted(splits...))
}

// A pipeListener accepts one connection.
type pipeListener chan net.Conn

func (p pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-p; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p pipeListener) Close() error   { close(p); return nil }
func (p pipeListener) Addr() net.Addr { return &net.UnixAddr{} }

func TestTheHandlerDropsAFetcherThatTakesNothing(t *testing.T) {
	source := newTestNode(t, 8<<20)
	sources := source.runMaps(MapOptions{}, makeSplits(1, 5000, 1e9))
	synctest.Test(t, func(t *testing.T) {
		client, conn := net.Pipe()
		defer client.Close()
		eventFetcher, closed := make(pipeListener, 1), make(chan struct{})
		eventFetcher <- conn
		server := &http.Server{Handler: Handler(source.locate), ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				close(closed)
			}
		}}
		defer server.Close()
		go func() { _ = server.Serve(eventFetcher) }()
		start := time.Now()
		if err := fetchOf(sources[0]).Write(client); err != nil {
			t.Fatal(err)
		}
		if <-closed; time.Since(start) != stallTimeout {
			t.Errorf("it was dropped after %v on the test's clock", time.Since(start))
		}
	})
}

func FuzzReadFrame(f *testing.F) {
	f.Add(frame{segment: run.Segment{Length: 14, Raw: 2, Records: 1}}.append(nil))
	f.Add(appendRefused(nil, errors.New("no")))
	f.Fuzz(func(t *testing.T, answer []byte) {
		if found, err := readFrame(bufio.NewReader(bytes.NewReader(answer))); err == nil && !bytes.HasPrefix(answer, found.append(nil)) {
			t.Errorf("%x was read as %+v", answer, found)
		}
	})
}
