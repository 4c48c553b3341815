package store

import (
	"context"
	"reflect"
	"slices"

	"github.com/colinmarc/hdfs/v2"
)

// minLocatedBytes is the size below which looking up a file's hosts costs more than reading it over the network.
const minLocatedBytes = 1 << 20

// hosts returns the host name and address of each block's replicas. They are only a hint, so an error is ignored here, and the read
// will report it.
func (s *hdfsStore) hosts(ctx context.Context, file File) ([][]string, error) {
	if file.Size < minLocatedBytes {
		return nil, nil
	}
	hosts, _ := query(ctx, s, func(client *hdfs.Client) ([][]string, error) {
		f, err := client.Open(file.Path)
		if err != nil {
			return nil, err
		}
		defer f.Close()
		_, _ = f.ReadAt(make([]byte, 1), file.Size-1)
		return blockHosts(f), nil
	})
	return hosts, ctx.Err()
}

// blockHosts gets the blocks' locations, by reflection, from a reader that has read something. The library fetches them, but exports
// neither them nor the call. A test against a real HDFS checks that these fields still exist.
func blockHosts(f *hdfs.FileReader) [][]string {
	var hosts [][]string
	for _, block := range field(reflect.ValueOf(f), "blocks").Seq2() {
		var names []string
		for _, replica := range field(block, "Locs").Seq2() {
			for _, name := range []string{"HostName", "IpAddr"} {
				if host := field(field(replica, "Id"), name); !host.IsNil() && !slices.Contains(names, host.Elem().String()) {
					names = append(names, host.Elem().String())
				}
			}
		}
		hosts = append(hosts, names)
	}
	return hosts
}

func field(pointer reflect.Value, name string) reflect.Value { return pointer.Elem().FieldByName(name) }
