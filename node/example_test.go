package node_test

import (
	"context"
	"encoding/json"
	"fmt"
	"log"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"

	"github.com/shuffled/shuffled/configs"
	"github.com/shuffled/shuffled/node"
)

// A node founds a cluster, is asked for its members, and leaves in good order.
func Example() {
	dir, err := os.MkdirTemp("", "node")
	check(err)
	defer os.RemoveAll(dir)
	config, err := configs.Load(map[string][]string{
		"name": {"first"}, "bind": {"127.0.0.1:0"}, "data-dir": {dir}, "secret-file": {filepath.Join(dir, "secret")},
	})
	check(err)

	ctx := context.Background()
	n, err := node.Start(ctx, config, node.Options{Worker: []string{"shuffled", "worker"}, Logger: slog.New(slog.DiscardHandler)})
	check(err)
	defer n.Close()

	client := http.Client{Transport: n.Transport()}
	var cluster struct {
		Nodes []struct{ Name, State string }
	}
	for len(cluster.Nodes) == 0 { // A node refuses requests while it is becoming the leader.
		answer, err := client.Get("https://" + n.Addr() + "/v1/nodes")
		check(err)
		check(json.NewDecoder(answer.Body).Decode(&cluster))
		check(answer.Body.Close())
	}
	fmt.Println(cluster.Nodes)

	check(n.Drain(ctx))
	// Output: [{first alive}]
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
