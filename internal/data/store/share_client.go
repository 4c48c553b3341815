package store

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/shuffled/shuffled/internal/spec"
)

// everyNode stands for the shares of all nodes, in an input.
const everyNode = "node://*"

// NodeHeader names the node whose shares a request means.
const NodeHeader = "Shuffled-Node"

func (c *Client) nodeNames() ([]string, error) {
	names := slices.Collect(maps.Keys(c.options.Peers))
	if self := c.options.Self; self != "" && len(c.options.Shares) > 0 && !slices.Contains(names, self) {
		names = append(names, self)
	}
	if len(names) == 0 {
		return nil, spec.Failf(spec.CauseRequest, "node:// is a folder that a cluster's node shares: use submit, or --cluster")
	}
	slices.Sort(names)
	return names, nil
}

func (c *Client) connectNode(name string, umask fs.FileMode) (Store, error) {
	if name == c.options.Self && len(c.options.Shares) > 0 {
		return localShares{&diskStore{tree: shareTree(c.options.Shares), umask: umask}, name}, nil
	}
	if name == "*" {
		return nil, spec.Failf(spec.CauseRequest, "%s can only be an input: name one node", everyNode)
	}
	names, err := c.nodeNames()
	if err != nil {
		return nil, err
	}
	addr, known := c.options.Peers[name]
	if !known || c.options.Transport == nil {
		return nil, spec.Failf(spec.CauseRequest, "node://%s names no node: the cluster has %s", name, strings.Join(names, ", "))
	}
	return &remoteShares{name: name, addr: addr, transport: c.options.Transport, umask: umask}, nil
}

// globEveryNode matches a path on each node in turn. One that does not share the path adds nothing, but one that
// does not answer is an error: its files would be missed.
func (c globber) globEveryNode(ctx context.Context, within string) ([]File, error) {
	names, err := c.nodeNames()
	matches := newListing(ctx, "")
	for i := 0; err == nil && i < len(names); i++ {
		var more []File
		more, err = c.glob(ctx, "node://"+names[i]+within)
		if failure, ok := errors.AsType[*spec.Failure](err); ok && failure.Cause == spec.CauseUnavailable {
			err = spec.Failf(failure.Cause, "%s; start it, or leave its files out of %s with `shuffled forget %s`", failure.Message, everyNode, names[i])
		}
		for _, match := range more {
			matches.add(match)
		}
	}
	return matches.result(err)
}

// localShares is this node's shares, without the network.
type localShares struct {
	*diskStore
	name string
}

func (s localShares) hosts(context.Context, File) ([][]string, error) {
	return [][]string{{s.name}}, nil
}

// remoteShares is another node's shares.
type remoteShares struct {
	name, addr string
	transport  http.RoundTripper
	umask      fs.FileMode
}

func (s *remoteShares) hosts(context.Context, File) ([][]string, error) {
	return [][]string{{s.name}}, nil
}

func (s *remoteShares) String() string { return fmt.Sprintf("the node %s (%s)", s.name, s.addr) }

// send makes one request to the node. It returns the body of the reply, or the error that the node reported.
func (s *remoteShares) send(ctx context.Context, operation string, query url.Values, body []byte) (io.ReadCloser, error) {
	target := "https://" + s.addr + SharePath + operation + "?" + query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, target, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set(NodeHeader, s.name)
	response, err := s.transport.RoundTrip(request)
	if err != nil {
		return nil, unavailable(ctx, s.String(), err)
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var refusal shareError
	if response.StatusCode != http.StatusConflict || json.NewDecoder(response.Body).Decode(&refusal) != nil {
		return nil, unavailable(ctx, s.String(), fmt.Errorf("its reply is %s", response.Status))
	}
	return nil, refusal.decode()
}

// call runs an operation, and decodes its reply unless that is nil.
func (s *remoteShares) call(ctx context.Context, operation string, query url.Values, body []byte, reply any) error {
	return s.stream(ctx, operation, query, body, func(answer io.Reader) error {
		content, err := io.ReadAll(answer)
		if err != nil || reply == nil {
			return err
		}
		return json.Unmarshal(content, reply)
	})
}

// stream runs an operation, and has read take its reply.
func (s *remoteShares) stream(ctx context.Context, operation string, query url.Values, body []byte, read func(io.Reader) error) error {
	limited, cancel := context.WithTimeout(ctx, stallLimit)
	defer cancel()
	answer, err := s.send(limited, operation, query, body)
	if err != nil {
		if limited.Err() != nil {
			err = unavailable(ctx, s.String(), fmt.Errorf("it has been silent for %v", stallLimit))
		}
		return err
	}
	defer answer.Close()
	if err := read(answer); err != nil {
		return unavailable(ctx, s.String(), err)
	}
	return nil
}

func (s *remoteShares) Stat(ctx context.Context, path string) (file File, err error) {
	err = s.call(ctx, "stat", url.Values{"path": {path}}, nil, &file)
	return file, err
}

func (s *remoteShares) List(ctx context.Context, dir, prefix string) ([]File, error) {
	list := newListing(ctx, dir)
	var refusal error
	err := s.stream(ctx, "list", url.Values{"path": {dir}, "prefix": {prefix}}, nil, func(answer io.Reader) error {
		entries := json.NewDecoder(answer)
		_, err := entries.Token()
		for err == nil && entries.More() {
			var item listItem
			if err = entries.Decode(&item); item.Error != nil {
				refusal = item.Error.decode()
				return err
			}
			list.add(item.File)
		}
		if err == nil {
			_, err = entries.Token() // the array's end
		}
		if err == nil {
			_, err = io.Copy(io.Discard, answer) // which lets the connection be used again
		}
		return err
	})
	return list.result(cmp.Or(err, refusal))
}

func (s *remoteShares) Mkdir(ctx context.Context, path string) error {
	return s.call(ctx, "mkdir", url.Values{"path": {path}, "umask": decimal(int64(s.umask))}, nil, nil)
}

func (s *remoteShares) Rename(ctx context.Context, from, to string) error {
	return s.call(ctx, "rename", url.Values{"path": {from}, "to": {to}}, nil, nil)
}

func (s *remoteShares) Remove(ctx context.Context, path string) error {
	return s.call(ctx, "remove", url.Values{"path": {path}}, nil, nil)
}

func (s *remoteShares) Sync(ctx context.Context, paths ...string) error {
	return s.call(ctx, "sync", url.Values{"path": paths}, nil, nil)
}

func decimal(n int64) []string { return []string{strconv.FormatInt(n, 10)} }

func (s *remoteShares) Open(ctx context.Context, file File, offset, expect int64) (io.ReadCloser, error) {
	fetch := func(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
		return s.send(ctx, "read", url.Values{
			"path": {file.Path}, "version": {file.Version}, "size": decimal(file.Size), "offset": decimal(offset), "length": decimal(length),
		}, nil)
	}
	return openRemote(ctx, s, s.String(), fetch, file, offset, expect)
}

func (s *remoteShares) Put(ctx context.Context, path string, content []byte) error {
	w, err := s.start(ctx, path)
	if err != nil {
		return err
	}
	if _, err := w.Write(content); err != nil {
		return err
	}
	return w.flush()
}

func (s *remoteShares) Create(ctx context.Context, path string) (FileWriter, error) {
	return s.start(ctx, path)
}

func (s *remoteShares) start(ctx context.Context, path string) (*shareWriter, error) {
	w := &shareWriter{ctx: ctx, shares: s, path: path}
	return w, s.call(ctx, "create", url.Values{"path": {path}, "umask": decimal(int64(s.umask))}, nil, &w.boot)
}

// shareWriter sends a file in separate requests, so that a slow reducer holds no open file or connection on the sharing node.
type shareWriter struct {
	ctx        context.Context
	shares     *remoteShares
	path, boot string
	offset     int64
	chunk      []byte
	err        error
	// syncs runs one sync at a time in the background, as in a diskWriter.
	syncs errgroup.Group
}

func (w *shareWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) && w.err == nil {
		n := min(len(p)-written, shareChunk-len(w.chunk))
		w.chunk = append(w.chunk, p[written:written+n]...)
		written += n
		if len(w.chunk) == shareChunk {
			if w.err = w.flush(); w.offset%writeBackBytes == 0 {
				w.syncs.TryGo(w.sync)
			}
		}
	}
	return written, w.err
}

func (w *shareWriter) flush() error {
	if w.err != nil || len(w.chunk) == 0 {
		return w.err
	}
	query := url.Values{"path": {w.path}, "boot": {w.boot}, "offset": decimal(w.offset)}
	err := w.shares.call(w.ctx, "write", query, w.chunk, nil)
	w.offset += int64(len(w.chunk))
	w.chunk = w.chunk[:0]
	return err
}

func (w *shareWriter) sync() error {
	return w.shares.call(w.ctx, "sync", url.Values{"path": {w.path}, "boot": {w.boot}}, nil, nil)
}

func (w *shareWriter) Finish() error {
	err := w.flush()
	if err == nil {
		err = w.sync()
	}
	return cmp.Or(err, w.syncs.Wait())
}

func (w *shareWriter) Discard() {
	_ = w.syncs.Wait() // The file is not wanted, so its errors do not matter.
}
