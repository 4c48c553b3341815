package store

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// SharePath is where a node mounts its ShareHandler. Each operation of a FileSystem is one request, POST
// SharePath+OPERATION?path=PATH&…. The handler keeps no state between requests.
const SharePath = "/v1/share/"

// shareChunk is the most that one request writes.
const shareChunk = 1 << 20

// shareErrors gives names to the errors that callers tell apart, since error numbers differ between operating systems. The first match
// counts.
var shareErrors = []struct {
	name string
	kind error
}{
	{"changed", ErrChanged},
	{"not-shared", errNotShared},
	{"not-exist", fs.ErrNotExist},
	{"exist", fs.ErrExist},
	{"permission", fs.ErrPermission},
	{"not-dir", syscall.ENOTDIR},
	{"full", syscall.ENOSPC},
	{"quota", syscall.EDQUOT},
	{"read-only", syscall.EROFS},
	{"cross-device", syscall.EXDEV},
	{"busy", syscall.EBUSY},
	{"long-name", syscall.ENAMETOOLONG},
}

// shareError is the body of a reply with status 409.
type shareError struct {
	Kind string `json:"kind,omitempty"`
	Text string `json:"text"`
}

type shareHandler struct {
	disk *diskStore
	// boot is random, and changes when the node restarts. A writer that sees it change starts again, since unsynced data may be lost.
	boot string
}

// ShareHandler serves shares to the cluster, under SharePath. It leaves authentication to the listener.
func ShareHandler(shares []Share) http.Handler {
	return &shareHandler{disk: &diskStore{tree: shareTree(shares)}, boot: NewID()}
}

func (h *shareHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodPost {
		http.Error(w, "shares take POST only", http.StatusMethodNotAllowed)
		return
	}
	ctx, query := r.Context(), r.URL.Query()
	path := query.Get("path")
	body := http.MaxBytesReader(w, r.Body, shareChunk)
	var reply any
	var err error
	switch operation := strings.TrimPrefix(r.URL.Path, SharePath); operation {
	case "read":
		if err = h.read(ctx, w, query); err == nil {
			return
		}
	case "stat":
		reply, err = h.disk.Stat(ctx, path)
	case "list":
		if err = h.list(ctx, w, path, query.Get("prefix")); err == nil {
			return
		}
	case "create":
		reply, err = h.boot, h.masked(query).Put(ctx, path, nil)
	case "write":
		err = h.write(ctx, body, query)
	case "sync":
		if err = h.checkBoot(query); err == nil {
			err = h.disk.Sync(ctx, query["path"]...)
		}
	case "mkdir":
		err = h.masked(query).Mkdir(ctx, path)
	case "attributes":
		err = h.setAttributes(ctx, query)
	case "rename":
		err = h.disk.Rename(ctx, path, query.Get("to"))
	case "remove":
		err = h.disk.Remove(ctx, path)
	default:
		http.NotFound(w, r)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if err != nil {
		w.WriteHeader(http.StatusConflict)
		reply = encodeShareError(err)
	}
	_ = json.NewEncoder(w).Encode(reply)
}

// A listItem is an element of the reply to list: an entry, or the error that has ended the listing.
type listItem struct {
	File
	Error *shareError `json:"error,omitempty"`
}

// list sends a folder's entries as a JSON array, without holding them. It returns an error only if it has sent nothing. If an error
// comes after the first entry, it is sent as the last element, and the array is not closed.
func (h *shareHandler) list(ctx context.Context, w io.Writer, dir, prefix string) error {
	separator, encoder := "[", json.NewEncoder(w)
	send := func(item listItem) {
		_, _ = io.WriteString(w, separator)
		separator, _ = ",", encoder.Encode(item)
	}
	err := h.disk.scan(ctx, dir, prefix, func(file File) { send(listItem{File: file}) })
	switch begun := separator != "["; {
	case err != nil && !begun:
		return err
	case err != nil:
		send(listItem{Error: new(encodeShareError(err))})
	case begun:
		_, _ = io.WriteString(w, "]")
	default:
		_, _ = io.WriteString(w, "[]")
	}
	return nil
}

// masked returns the shares with the umask that a request asks for.
func (h *shareHandler) masked(query url.Values) *diskStore {
	umask, _ := number(query, "umask")
	return &diskStore{tree: h.disk.tree, umask: fs.FileMode(umask)}
}

func encodeShareError(err error) shareError {
	for _, known := range shareErrors {
		if errors.Is(err, known.kind) {
			return shareError{known.name, Reason(err).Error()}
		}
	}
	return shareError{Text: Reason(err).Error()}
}

func (e shareError) decode() error {
	for _, known := range shareErrors {
		if e.Kind == known.name {
			return &describedError{e.Text, known.kind}
		}
	}
	return errors.New(e.Text)
}

func number(query url.Values, name string) (int64, error) {
	n, err := strconv.ParseUint(query.Get(name), 10, 63)
	return int64(n), err
}

// read sends a range of a file. It returns an error only if it has sent nothing yet. After that it breaks the connection, and the
// client gets the error when it tries to resume.
func (h *shareHandler) read(ctx context.Context, w http.ResponseWriter, query url.Values) error {
	size, sizeErr := number(query, "size")
	offset, offsetErr := number(query, "offset")
	length, lengthErr := number(query, "length")
	if err := cmp.Or(sizeErr, offsetErr, lengthErr); err != nil {
		return err
	}
	file, err := h.disk.Open(ctx, File{Path: query.Get("path"), Size: size, Version: query.Get("version")}, offset, length)
	if err != nil {
		return err
	}
	defer file.Close()
	sent, err := io.CopyBuffer(struct{ io.Writer }{w}, io.LimitReader(file, length), make([]byte, min(length+1, 256<<10)))
	if err != nil && sent > 0 {
		panic(http.ErrAbortHandler)
	}
	return err
}

func (h *shareHandler) checkBoot(query url.Values) error {
	if query.Has("boot") && query.Get("boot") != h.boot {
		return errors.New("the node restarted while the file was being written")
	}
	return nil
}

func (h *shareHandler) write(ctx context.Context, body io.Reader, query url.Values) error {
	offset, err := number(query, "offset")
	if err = cmp.Or(err, h.checkBoot(query)); err != nil {
		return err
	}
	f, err := h.disk.openFile(ctx, query.Get("path"), os.O_WRONLY)
	if err != nil {
		return err
	}
	n, err := io.Copy(io.NewOffsetWriter(f, offset), body)
	if n == shareChunk {
		startWriteBack(f, offset, n)
	}
	return errors.Join(err, f.Close())
}
