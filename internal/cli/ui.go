package cli

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/cli/web"
)

func newUI() *cobra.Command {
	var port uint16
	command := &cobra.Command{
		Use:   "ui",
		Short: "Show the cluster and its jobs in a browser",
		Long:  "Serve a page on this machine's loopback, and print a link to it. Each link lets one browser in, and the next is then printed.",
		Example: `  shuffled ui --cluster 10.0.0.5
  ssh -tL 7441:127.0.0.1:7441 HOST shuffled ui --port 7441`,
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return serveUI(cmd, port) },
	}
	command.Flags().Uint16Var(&port, "port", 0, "listen on `PORT` (default: any free one)")
	return command
}

func serveUI(cmd *cobra.Command, port uint16) error {
	config, err := loadConfig(cmd)
	if err != nil {
		return err
	}
	ctx, release := trapSignals(cmd.Context())
	defer release()
	c, nodes, err := reach(ctx, config)
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port))
	if err != nil {
		return refuse("%v: choose another --port", err)
	}

	fmt.Fprintln(os.Stderr, "Open this link. It works once, and the next is then printed. Ctrl-C stops the page, and no job.")
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: web.New(web.Options{
		Addrs: config.Endpoints(), Nodes: nodes, Transport: c.transport,
		ShowLink: func(link string) { fmt.Printf("http://%s%s\n", listener.Addr(), link) },
	})}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
