package storage

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// hdfsChunk is the most that the library is given at once, since it copies all of that.
const hdfsChunk = 1 << 20

type hdfsWriter struct {
	ctx     context.Context
	service *nameService
	client  *hdfs.Client
	path    string
	file    *hdfs.FileWriter
}

func (s *nameService) create(ctx context.Context, path string) (fileWriter, error) {
	return ask(ctx, s, func(client *hdfs.Client) (fileWriter, error) {
		defaults, err := client.ServerDefaults()
		if err != nil {
			return nil, err
		}
		if n, err := strconv.Atoi(s.conf["dfs.replication"]); err == nil && n > 0 {
			defaults.Replication = n
		}
		file, err := client.CreateFile(path, defaults.Replication, defaults.BlockSize, 0o644)
		if err != nil {
			return nil, err
		}
		info, err := client.Stat(path)
		if err != nil {
			file.Close()
			return nil, err
		}
		// A new file takes its folder's erasure coding.
		if err := checkPlain(info); err != nil {
			return nil, errors.Join(err, file.Close(), client.Remove(path))
		}
		return &hdfsWriter{ctx, s, client, path, file}, nil
	})
}

func (s *nameService) put(ctx context.Context, path string, content []byte) error {
	w, err := s.create(ctx, path)
	if err != nil {
		return err
	}
	if _, err := w.Write(content); err != nil {
		w.discard()
		return err
	}
	return w.finish()
}

func (w *hdfsWriter) Write(p []byte) (int, error) {
	written := 0
	for written < len(p) {
		n, err := w.file.Write(p[written:min(len(p), written+hdfsChunk)])
		written += n
		if err != nil {
			return written, w.translate(err)
		}
	}
	return written, nil
}

// finish asks again until the data nodes have reported the last block. Until then the file is still under its
// lease, and its length is not final.
func (w *hdfsWriter) finish() error {
	deadline := time.Now().Add(stallLimit)
	for pause := 5 * time.Millisecond; ; pause = min(2*pause, time.Second) {
		err := w.file.Close()
		if !errors.Is(err, hdfs.ErrReplicating) || time.Now().After(deadline) {
			return w.translate(err)
		}
		select {
		case <-time.After(pause):
		case <-w.ctx.Done():
			return w.ctx.Err()
		}
	}
}

func (w *hdfsWriter) discard() { w.file.Close() }

// translate looks for the file after a refusal, since the name node has many words for one that was removed meanwhile.
func (w *hdfsWriter) translate(err error) error {
	if err = w.service.translate(w.ctx, w.client, err); !settled(err) {
		if _, sought := w.service.stat(w.ctx, w.path); missing(sought) {
			return sought
		}
	}
	return err
}
