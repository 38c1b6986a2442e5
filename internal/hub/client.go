// Package hub trades programs with syzkaller's managers through a syz-hub.
package hub

import (
	"compress/flate"
	"context"
	"io"
	"net"
	"net/rpc"
	"time"
)

// The hub speaks net/rpc, and gob matches these fields with its own by their names.
type (
	connectArgs struct {
		Client, Key, Manager, Domain string
		Fresh                        bool
		Calls                        []string
		Corpus                       [][]byte
	}
	syncArgs struct {
		Client, Key, Manager string
		NeedRepros           bool
		Add, Repros          [][]byte
	}
	syncReply struct {
		Inputs []struct{ Prog []byte }
		Repros [][]byte
		More   int
	}
)

const callTimeout = 10 * time.Minute

// deflated is a connection with one DEFLATE stream each way.
type deflated struct {
	io.Reader
	io.Closer
	writer *flate.Writer
}

func (d deflated) Write(data []byte) (int, error) {
	count, err := d.writer.Write(data)
	if err == nil {
		err = d.writer.Flush()
	}
	return count, err
}

// call makes one request on a connection of its own. The hub knows a manager by its name alone.
func call(ctx context.Context, address, method string, args, reply any) error {
	ctx, stop := context.WithTimeout(ctx, callTimeout)
	defer stop()
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return err
	}
	writer, _ := flate.NewWriter(conn, flate.DefaultCompression)
	limited := &limitedReply{from: flate.NewReader(conn)}
	client := rpc.NewClient(deflated{limited, conn, writer})
	context.AfterFunc(ctx, func() { client.Close() })
	return client.Call("Hub."+method, args, reply)
}
