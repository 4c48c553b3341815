package shuffle

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/shuffled/shuffled/shuffle/internal/run"
)

const (
	// Up to largeBuffers responses at a time get two large buffers: for the response, and for reading bundles. Any others get
	// small ones, the size of a TLS record. So stalled fetchers use little memory, and never block other fetchers.
	largeBuffers    = 16
	largeBufferSize = 256 << 10
	smallBufferSize = 16 << 10
	// stallTimeout is how long a fetcher may take to send its request, or to read one buffer of the response.
	stallTimeout = time.Minute
)

// Locate returns the folder of an attempt's output, and the bundle that has a copy of it, if any.
type Locate func(job, attempt string) (dir string, bundled Bundled, ok bool)

// Handler serves map output to reducers, at POST /v1/shuffle/{job}. Mount it without stripping that prefix.
// It asks locate for the folder of each attempt, so locate decides what may be read; both names are untrusted.
//
// It holds no file open while it waits for a fetcher, and disconnects one that has read nothing for a minute.
func Handler(locate Locate) http.Handler {
	h := &handler{locate: locate, largeInUse: make(chan struct{}, largeBuffers)}
	h.large.New = func() any { return new([2][largeBufferSize]byte) }
	mux := http.NewServeMux()
	mux.Handle("POST "+fetchPath+"{job}", h)
	return mux
}

type handler struct {
	locate     Locate
	largeInUse chan struct{}
	large      sync.Pool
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
		buffer := h.large.Get().(*[2][largeBufferSize]byte)
		defer func() { h.large.Put(buffer); <-h.largeInUse }()
		fr.buffer, fr.bundles.window.data = buffer[0][:0], buffer[1][:0]
	default:
		fr.buffer = make([]byte, 0, smallBufferSize)
	}
	fr.bundles.fs, fr.bundles.partition = osFS{}, request.partition
	w.Header().Set("Content-Type", "application/octet-stream")
	for wanted := range request.segments {
		if fr.send(request.partition, wanted) != nil {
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
	bundles bundleReader
}

// readRequest, like flush, ignores errors in setting a deadline: an in-process ResponseWriter has none, and needs none.
func (fr *fetchResponse) readRequest(r *http.Request) (request fetchRequest, err error) {
	_ = fr.control.SetReadDeadline(time.Now().Add(stallTimeout))
	body, err := io.ReadAll(http.MaxBytesReader(fr.out, r.Body, maxRequestBytes))
	if err != nil {
		return request, err
	}
	return parseRequest(body)
}

// send adds a segment's frame to the response. It closes the file before each flush, since a flush may block on a slow
// fetcher.
func (fr *fetchResponse) send(partition int, wanted segmentRequest) error {
	if cap(fr.buffer)-len(fr.buffer) < maxFrameHeader {
		if err := fr.flush(); err != nil {
			return err
		}
	}
	dir, bundled, ok := fr.locate(fr.job, wanted.attempt)
	if !ok {
		fr.buffer = appendRefused(fr.buffer, errors.New("it is not here"))
		return nil
	}
	if bundled.Path != "" && wanted.offset == 0 {
		if fr.bundles.window.data == nil {
			fr.bundles.window.data = make([]byte, 0, smallBufferSize)
		}
		if segment, stored, ok := fr.bundles.segment(bundled, wanted.indexSum); ok {
			return fr.sendCopy(segment, stored)
		}
	}
	file, segment, err := fr.open(dir, partition, wanted)
	if err != nil {
		fr.buffer = appendRefused(fr.buffer, err)
		return nil
	}
	fr.buffer = frame{segment, false}.append(fr.buffer)
	for at, end := segment.Offset+wanted.offset, segment.Offset+segment.Length; ; {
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

// sendCopy adds the frame of a segment that was read from a bundle.
func (fr *fetchResponse) sendCopy(segment run.Segment, stored []byte) error {
	if fr.buffer = (frame{segment, true}).append(fr.buffer); cap(fr.buffer)-len(fr.buffer) < len(stored) {
		if err := fr.flush(); err != nil {
			return err
		}
	}
	fr.buffer = append(fr.buffer, stored...)
	return nil
}

func (fr *fetchResponse) open(dir string, partition int, wanted segmentRequest) (File, run.Segment, error) {
	file, segment, err := openSegment(osFS{}, dir, wanted.indexSum, partition, &fr.index)
	if err == nil && (wanted.offset < 0 || wanted.offset > segment.Length) {
		file.Close()
		err = fmt.Errorf("offset %d is outside a segment of %d bytes", wanted.offset, segment.Length)
	}
	return file, segment, err
}

func (fr *fetchResponse) flush() error {
	_ = fr.control.SetWriteDeadline(time.Now().Add(stallTimeout))
	_, err := fr.out.Write(fr.buffer)
	fr.buffer = fr.buffer[:0]
	return err
}
