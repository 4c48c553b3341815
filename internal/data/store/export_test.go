package store

import (
	"context"
	"io/fs"

	"github.com/colinmarc/hdfs/v2"
)

// The tests are in package store_test, because they share package storetest with other packages. These are the
// internals that they need.

const ShareChunk = shareChunk

type HDFSStore = hdfsStore

var NameNodes, LoadHadoopConf, HDFSOptions = nameNodes, loadHadoopConf, hdfsOptions

func (c *Client) Configure() *Options { return &c.options }

func StatInHDFS(ctx context.Context, s Store, path string) (fs.FileInfo, error) {
	return query(ctx, s.(*hdfsStore), func(client *hdfs.Client) (fs.FileInfo, error) { return client.Stat(path) })
}
