package cluster

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"regexp"
	"strings"
	"syscall"

	"github.com/shuffled/shuffled/consensus"
	"github.com/shuffled/shuffled/internal/spec"
	"github.com/shuffled/shuffled/internal/sys/transport"
	"github.com/shuffled/shuffled/internal/sys/wake"
)

// open loads the secret, binds the port, and opens the data directory. It checks the settings before it creates any file.
func (c *Cluster) open(ctx context.Context) (err error) {
	config := c.options.Config
	founder := len(config.Join) == 0
	if c.secret, err = transport.LoadSecret(config.SecretFile); err != nil && (!founder || !errors.Is(err, transport.ErrNoSecret)) {
		return wrongRequest(err)
	}
	noSecret := err
	// If the node is already running, both its port and its directory are taken. The directory's error is the clearer one.
	portErr := c.bind(ctx)
	if _, err := os.Stat(config.DataDir); portErr != nil && err != nil {
		return portErr
	}
	if c.dir, err = lockDataDir(config.DataDir); err != nil || portErr != nil {
		return cmp.Or(err, portErr)
	}
	member := c.dir.identity.Cluster != ""
	if noSecret != nil && member {
		return wrongRequest(noSecret) // a new secret would lock this node out of its own cluster
	} else if noSecret != nil {
		if err := c.createSecret(); err != nil {
			return wrongRequest(err)
		}
	}
	c.checkSecretMode()
	if err := c.openLog(ctx); err != nil {
		return err
	}
	if member {
		return c.startGossip(c.dir.identity.Cluster)
	} else if founder {
		return c.found([]greeting{c.greeting()})
	}
	return nil
}

func wrongRequest(err error) error { return spec.Failf(spec.CauseRequest, "%v", err) }

func (c *Cluster) bind(ctx context.Context) (err error) {
	config := c.options.Config
	if c.port, err = transport.Listen(config.Bind); errors.Is(err, syscall.EADDRINUSE) {
		return spec.Failf(spec.CauseRequest, "the port of %s is in use: stop what holds it, or choose another with --bind", config.Bind)
	} else if err != nil {
		return spec.Failf(spec.CauseRequest, "cannot use --bind %s: %v", config.Bind, err)
	}
	if c.addr, c.gossipAddr, err = advertise(ctx, c.port.Addr(), config.Advertise, config.Join); err != nil {
		return wrongRequest(err)
	}
	return nil
}

func (c *Cluster) createSecret() (err error) {
	path := c.options.Config.SecretFile
	if c.secret, err = transport.CreateSecret(path); errors.Is(err, fs.ErrExist) {
		c.secret, err = transport.LoadSecret(path) // another founder on this machine was quicker
	} else if err == nil {
		c.logger.Info("made a new secret: every other node and client needs a copy", "file", path)
	}
	return err
}

// checkSecretMode warns of a mode such as 0444, which LoadSecret lets through.
func (c *Cluster) checkSecretMode() {
	path := c.options.Config.SecretFile
	if info, err := os.Stat(path); err == nil && info.Mode()&0o004 != 0 {
		c.logger.Warn("every account of this machine may read the secret, and so run jobs: chmod 600 it", "file", path)
	}
}

// openLog waits for space if the disk is full. If the node exited instead, its supervisor would restart it in a loop.
func (c *Cluster) openLog(ctx context.Context) (err error) {
	if err := c.dir.prepare(); err != nil {
		return err
	}
	c.book.load(c.dir.path)
	c.nodeID = c.dir.identity.Node
	c.name = cmp.Or(c.options.Config.Name, defaultName(c.nodeID))
	options := consensus.Options{
		ID:       c.nodeID,
		Dir:      c.dir.logDir(),
		Machine:  c.options.Machine,
		Listener: c.port.Listener(transport.Raft),
		Dial:     c.dialServer,
		Logger:   c.logger,
		Timeout:  c.options.timing.election,
		OnChange: c.changed.Notify,
	}
	for {
		if c.log == nil {
			c.log, err = consensus.Open(options)
		}
		if c.log != nil {
			err = c.dir.upgrade()
		}
		if !errors.Is(err, syscall.ENOSPC) && !errors.Is(err, syscall.EDQUOT) {
			return explainDamage(err)
		}
		c.warnings.Warn("disk", "waiting for space on the disk of the data directory", "error", err)
		if !wake.Sleep(ctx, c.options.timing.rejoin) {
			return err
		}
	}
}

// defaultName differs between nodes of one host, and stays the same when a node moves to another port.
func defaultName(nodeID string) string {
	host, _ := os.Hostname()
	label := regexp.MustCompile(`[a-z0-9][a-z0-9-]*`).FindString(strings.ToLower(host))
	return cmp.Or(label[:min(len(label), 58)], "node") + "-" + nodeID[:4]
}
