package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/spf13/cobra"

	"github.com/shuffled/shuffled/internal/sys/transport"
)

func newSecret() *cobra.Command {
	secret := group(&cobra.Command{Use: "secret COMMAND", Short: "Make a cluster's secret"})
	secret.AddCommand(&cobra.Command{
		Use:   "new",
		Short: "Write a new secret to --secret-file, and print that file's path",
		Args:  exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := loadConfig(cmd)
			if err != nil {
				return err
			}
			if _, err := transport.CreateSecret(config.SecretFile); errors.Is(err, fs.ErrExist) {
				return refuse("%s holds a secret already, which a cluster may depend on: remove it, or name another --secret-file", config.SecretFile)
			} else if err != nil {
				return refuse("%v", err)
			}
			fmt.Println(config.SecretFile)
			fmt.Fprintln(os.Stderr, "Copy this file to every node and client. Whoever holds it can run any command on the nodes.")
			return nil
		},
	})
	return secret
}
