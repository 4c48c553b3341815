package store

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strconv"
	"time"

	"github.com/colinmarc/hdfs/v2"
)

// Trash moves a file or a folder to its user's trash, and returns where it is now. It returns "" and changes nothing
// if the path is in the trash already, and fails with errors.ErrUnsupported if its store keeps no trash. Only HDFS
// keeps one: if asked is set, or its name node or Hadoop's configuration has an fs.trash.interval.
func (c *Client) Trash(ctx context.Context, path string, asked bool) (string, error) {
	s, within, err := c.Locate(path)
	if err != nil {
		return "", err
	}
	service, ok := s.(*hdfsStore)
	if !ok {
		return "", errors.ErrUnsupported
	}
	minutes, _ := strconv.ParseFloat(service.conf["fs.trash.interval"], 64)
	trash, err := query(ctx, service, func(client *hdfs.Client) (string, error) {
		defaults, err := client.ServerDefaults()
		if err != nil || !asked && minutes <= 0 && defaults.TrashInterval == 0 {
			return "", err
		}
		return Join(cmp.Or(service.conf["dfs.user.home.dir.prefix"], "/user"), client.User()+"/.Trash"), nil
	})
	switch {
	case err != nil:
		return "", PathError("remove", path, err)
	case trash == "":
		return "", errors.ErrUnsupported
	case Inside(within, trash):
		return "", nil
	case Inside(trash, within):
		return "", errors.New("it holds the trash")
	}
	target := service.String() + trash + "/Current" + within
	if err := service.call(ctx, func(client *hdfs.Client) error { return client.MkdirAll(Dir(trash+"/Current"+within), 0o700) }); err != nil {
		return "", PathError("mkdir", Dir(target), err)
	}
	if err = c.Rename(ctx, path, target); errors.Is(err, fs.ErrExist) {
		target += strconv.FormatInt(time.Now().UnixMilli(), 10)
		err = c.Rename(ctx, path, target)
	}
	return target, err
}
