package server

import (
	"bufio"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"time"

	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/node/internal/blobs"
)

var errStopping = spec.Failf(spec.CauseUnavailable, "the node is stopping")

// handle makes a handler of a function that may be slow. While it runs, the client gets a "102 Processing" each second as a
// keep-alive.
func handle[T any](f func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var value T
		done := make(chan error, 1)
		go func() {
			var err error
			value, err = f(r)
			done <- err
		}()
		ticker := time.NewTicker(time.Second)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				w.WriteHeader(http.StatusProcessing)
			case <-r.Context().Done():
				writeError(w, errStopping)
				return
			case err := <-done:
				if err != nil {
					writeError(w, err)
				} else {
					write(w, http.StatusOK, value)
				}
				return
			}
		}
	}
}

// acquire waits for a place in the semaphore, and sends the client keep-alives meanwhile. It returns false if the request ends
// first.
func acquire(w http.ResponseWriter, r *http.Request, semaphore chan<- struct{}) bool {
	taken := make(chan bool)
	go func() {
		select {
		case semaphore <- struct{}{}:
			taken <- true
		case <-r.Context().Done():
			taken <- false
		}
	}()
	for {
		select {
		case <-time.After(time.Second):
			w.WriteHeader(http.StatusProcessing)
		case ok := <-taken:
			if !ok {
				writeError(w, errStopping)
			}
			return ok
		}
	}
}

// handleJSON is handle for a request with a JSON body, which may be as large as a job's description.
func handleJSON[In, Out any](f func(*http.Request, In) (Out, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var in In
		decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, spec.MaxDescriptionBytes))
		decoder.DisallowUnknownFields()
		err := decoder.Decode(&in)
		if _, large := errors.AsType[*http.MaxBytesError](err); large {
			writeError(w, spec.Failf(spec.CauseRequest, "the job's description is over the limit of %s: name folders or globs rather than many files, "+
				"and pass large values with --file", spec.Size(spec.MaxDescriptionBytes)))
		} else if err != nil {
			writeError(w, spec.Failf(spec.CauseRequest, "reading the request: %v", err))
		} else {
			handle(func(r *http.Request) (Out, error) { return f(r, in) })(w, r)
		}
	}
}

// validatePath refuses a job's ID or a hash, in the path, that is not safe as a file name.
func validatePath(next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := spec.CheckJobID(r.PathValue("job"))
		if hash := r.PathValue("hash"); err == nil && hash != "" {
			err = blobs.CheckHash(spec.Hash(hash))
		}
		if err != nil {
			writeError(w, err)
			return
		}
		next(w, r)
	}
}

func writeError(w http.ResponseWriter, err error) {
	failure, ok := errors.AsType[*spec.Failure](err)
	if !ok {
		failure = spec.Failf(spec.CauseTask, "%v", err)
	}
	switch failure.Cause {
	case spec.CauseRequest:
		write(w, http.StatusBadRequest, failure)
	case spec.CauseUnavailable:
		write(w, http.StatusServiceUnavailable, failure)
	default:
		write(w, http.StatusInternalServerError, failure)
	}
}

// jsonLines writes an answer of JSON values, one on each line. It may be long, so no node holds it whole.
type jsonLines func(io.Writer)

func write[T any](w http.ResponseWriter, status int, value T) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
	if copyTo, ok := any(value).(jsonLines); ok {
		w.Header().Set("Content-Type", "application/jsonl")
		copyTo(w)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(value) // Only a client that has gone makes this fail.
}

// writeEach writes a list as write would, but holds the text of only one element at a time.
func writeEach[T any](w http.ResponseWriter, list iter.Seq[T]) {
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(time.Minute))
	w.Header().Set("Content-Type", "application/json")
	out := bufio.NewWriterSize(w, 32<<10) // An error sticks, and means only that the client has gone.
	defer out.Flush()
	encoder := json.NewEncoder(out)
	_ = out.WriteByte('[')
	var separator string
	var element T // One variable serves all, so that none is garbage.
	for element = range list {
		_, _ = out.WriteString(separator)
		_ = encoder.Encode(&element)
		separator = ","
	}
	_ = out.WriteByte(']')
}
