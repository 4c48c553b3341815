package shuffle

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	// The first wideAnswers answers in progress each get a wide buffer, and the rest a narrow one: a TLS record.
	// So stalled fetchers cost little, and never make another wait.
	wideAnswers  = 16
	wideBuffer   = 256 << 10
	narrowBuffer = 16 << 10
	// stallLimit is how long a fetcher may take over its request, or over one buffer of the answer.
	stallLimit = time.Minute
)

// Handler serves map output to reducers, at POST /v1/shuffle/{job}. Mount it without stripping that prefix.
// It asks locate for the folder of each attempt, so locate decides what may be read; both names are untrusted.
//
// It holds no file open while it waits for a fetcher, and drops one that has taken nothing for a minute.
func Handler(locate func(job, attempt string) (dir string, ok bool)) http.Handler {
	h := &handler{locate: locate, wideTaken: make(chan struct{}, wideAnswers)}
	h.wide.New = func() any { return new([wideBuffer]byte) }
	mux := http.NewServeMux()
	mux.Handle("POST "+fetchPath+"{job}", h)
	return mux
}

type handler struct {
	locate    func(job, attempt string) (dir string, ok bool)
	wideTaken chan struct{}
	wide      sync.Pool
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a := &answer{handler: h, out: w, control: http.NewResponseController(w), job: r.PathValue("job")}
	request, err := a.readRequest(r)
	if err != nil {
		http.Error(w, "bad fetch: "+err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case h.wideTaken <- struct{}{}:
		buffer := h.wide.Get().(*[wideBuffer]byte)
		defer func() { h.wide.Put(buffer); <-h.wideTaken }()
		a.buffer = buffer[:0]
	default:
		a.buffer = make([]byte, 0, narrowBuffer)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	for _, wanted := range request.Segments {
		if a.send(request.Partition, wanted) != nil {
			return // the answer ends short, which the fetcher takes as a broken one
		}
	}
	_ = a.flush() // a fetcher that misses the end asks again
}

// An answer is the frames of one request, on their way out.
type answer struct {
	*handler
	out     http.ResponseWriter
	control *http.ResponseController
	job     string
	buffer  []byte
	index   run.Index
}

// Errors in setting deadlines are ignored here: an in-process ResponseWriter has none, and needs none.
func (a *answer) readRequest(r *http.Request) (request fetchRequest, err error) {
	_ = a.control.SetReadDeadline(time.Now().Add(stallLimit))
	if err := json.NewDecoder(http.MaxBytesReader(a.out, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		return request, err
	}
	if len(request.Segments) > maxWanted {
		return request, fmt.Errorf("%d segments are over the limit of %d", len(request.Segments), maxWanted)
	}
	return request, nil
}

// send adds a segment's frame to the answer.
func (a *answer) send(partition int, wanted wantedSegment) error {
	if cap(a.buffer)-len(a.buffer) < maxFrameHeader {
		if err := a.flush(); err != nil {
			return err
		}
	}
	dir, file, segment, err := a.open(partition, wanted)
	if err != nil {
		a.buffer = appendRefused(a.buffer, err)
		return nil
	}
	a.buffer = appendFound(a.buffer, segment)
	for at, end := segment.Offset+wanted.Offset, segment.Offset+segment.Length; ; {
		chunk := a.buffer[len(a.buffer):][:min(int64(cap(a.buffer)-len(a.buffer)), end-at)]
		err := run.ReadAt(file, chunk, at)
		file.Close()
		if err != nil {
			return errors.Join(err, a.flush())
		}
		a.buffer = a.buffer[:len(a.buffer)+len(chunk)]
		if at += int64(len(chunk)); at == end {
			return nil
		}
		if err := a.flush(); err != nil {
			return err
		}
		if file, err = (osFS{}).Open(outputPath(dir)); err != nil {
			return err
		}
	}
}

func (a *answer) open(partition int, wanted wantedSegment) (string, File, run.Segment, error) {
	dir, ok := a.locate(a.job, wanted.Attempt)
	if !ok {
		return "", nil, run.Segment{}, errors.New("it is not here")
	}
	file, segment, err := openSegment(osFS{}, dir, wanted.IndexSum, partition, &a.index)
	if err == nil && (wanted.Offset < 0 || wanted.Offset > segment.Length) {
		file.Close()
		err = fmt.Errorf("offset %d is outside a segment of %d bytes", wanted.Offset, segment.Length)
	}
	return dir, file, segment, err
}

func (a *answer) flush() error {
	_ = a.control.SetWriteDeadline(time.Now().Add(stallLimit))
	_, err := a.out.Write(a.buffer)
	a.buffer = a.buffer[:0]
	return err
}
