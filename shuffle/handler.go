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
	// Up to largeBuffers responses at a time get a large buffer. Any others get a small one, the size of a TLS record. So
	// stalled fetchers use little memory, and never block other fetchers.
	largeBuffers    = 16
	largeBufferSize = 256 << 10
	smallBufferSize = 16 << 10
	// stallTimeout is how long a fetcher may take to send its request, or to read one buffer of the response.
	stallTimeout = time.Minute
)

// Handler serves map output to reducers, at POST /v1/shuffle/{job}. Mount it without stripping that prefix.
// It asks locate for the folder of each attempt, so locate decides what may be read; both names are untrusted.
//
// It holds no file open while it waits for a fetcher, and disconnects one that has read nothing for a minute.
func Handler(locate func(job, attempt string) (dir string, ok bool)) http.Handler {
	h := &handler{locate: locate, largeInUse: make(chan struct{}, largeBuffers), ahead: readAhead{windows: map[outputID]window{}}}
	h.large.New = func() any { return new([largeBufferSize]byte) }
	mux := http.NewServeMux()
	mux.Handle("POST "+fetchPath+"{job}", h)
	return mux
}

type handler struct {
	locate     func(job, attempt string) (dir string, ok bool)
	largeInUse chan struct{}
	large      sync.Pool
	ahead      readAhead
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	fr := &fetchResponse{handler: h, out: w, control: http.NewResponseController(w), job: r.PathValue("job")}
	request, err := fr.readRequest(r)
	if err != nil {
		http.Error(w, "bad fetch: "+err.Error(), http.StatusBadRequest)
		return
	}
	select {
	case h.largeInUse <- struct{}{}:
		buffer := h.large.Get().(*[largeBufferSize]byte)
		defer func() { h.large.Put(buffer); <-h.largeInUse }()
		fr.buffer = buffer[:0]
	default:
		fr.buffer = make([]byte, 0, smallBufferSize)
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	for _, wanted := range request.Segments {
		if fr.send(request.Partition, wanted) != nil {
			return // the fetcher sees a truncated response, and asks again
		}
	}
	_ = fr.flush() // a fetcher that misses the end asks again
}

// A fetchResponse writes the frames that answer one request.
type fetchResponse struct {
	*handler
	out     http.ResponseWriter
	control *http.ResponseController
	job     string
	buffer  []byte
	index   run.Index
}

// readRequest, like flush, ignores errors in setting a deadline: an in-process ResponseWriter has none, and needs none.
func (fr *fetchResponse) readRequest(r *http.Request) (request fetchRequest, err error) {
	_ = fr.control.SetReadDeadline(time.Now().Add(stallTimeout))
	if err := json.NewDecoder(http.MaxBytesReader(fr.out, r.Body, maxRequestBytes)).Decode(&request); err != nil {
		return request, err
	}
	if len(request.Segments) > maxRequestSegments {
		return request, fmt.Errorf("%d segments are over the limit of %d", len(request.Segments), maxRequestSegments)
	}
	return request, nil
}

// send adds a segment's frame to the response. It closes the file before each flush, since a flush may block on a slow
// fetcher.
func (fr *fetchResponse) send(partition int, wanted segmentRequest) error {
	if cap(fr.buffer)-len(fr.buffer) < max(maxFrameHeader, windowSize) {
		if err := fr.flush(); err != nil {
			return err
		}
	}
	dir, ok := fr.locate(fr.job, wanted.Attempt)
	if !ok {
		fr.buffer = appendRefused(fr.buffer, errors.New("it is not here"))
		return nil
	}
	output := outputID{dir, wanted.IndexSum}
	if frame := fr.ahead.frame(output, partition); frame != nil && wanted.Offset == 0 {
		fr.buffer = append(fr.buffer, frame...)
		return nil
	}
	file, segment, err := fr.open(dir, partition, wanted)
	if err != nil {
		fr.buffer = appendRefused(fr.buffer, err)
		return nil
	}
	fr.ahead.fill(output, partition+1, file, &fr.index)
	fr.buffer = appendFound(fr.buffer, segment)
	for at, end := segment.Offset+wanted.Offset, segment.Offset+segment.Length; ; {
		chunk := fr.buffer[len(fr.buffer):][:min(int64(cap(fr.buffer)-len(fr.buffer)), end-at)]
		err := run.ReadAt(file, chunk, at)
		file.Close()
		if err != nil {
			return errors.Join(err, fr.flush())
		}
		fr.buffer = fr.buffer[:len(fr.buffer)+len(chunk)]
		if at += int64(len(chunk)); at == end {
			return nil
		}
		if err := fr.flush(); err != nil {
			return err
		}
		if file, err = (osFS{}).Open(outputPath(dir)); err != nil {
			return err
		}
	}
}

func (fr *fetchResponse) open(dir string, partition int, wanted segmentRequest) (File, run.Segment, error) {
	file, segment, err := openSegment(osFS{}, dir, wanted.IndexSum, partition, &fr.index)
	if err == nil && (wanted.Offset < 0 || wanted.Offset > segment.Length) {
		file.Close()
		err = fmt.Errorf("offset %d is outside a segment of %d bytes", wanted.Offset, segment.Length)
	}
	return file, segment, err
}

func (fr *fetchResponse) flush() error {
	_ = fr.control.SetWriteDeadline(time.Now().Add(stallTimeout))
	_, err := fr.out.Write(fr.buffer)
	fr.buffer = fr.buffer[:0]
	return err
}
