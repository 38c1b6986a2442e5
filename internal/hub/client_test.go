package hub

import (
	"compress/flate"
	"encoding/gob"
	"io"
	"net"
	"net/rpc"
	"slices"
	"strings"
	"testing"

	"longtail/internal/testenv"
)

// hubThatSays answers one request.
func hubThatSays(t *testing.T, reply syncReply) (address string) {
	var packed strings.Builder
	packer, _ := flate.NewWriter(&packed, flate.BestSpeed)
	encoder := gob.NewEncoder(packer)
	if encoder.Encode(rpc.Response{ServiceMethod: "Hub.Sync"}) != nil || encoder.Encode(reply) != nil ||
		packer.Flush() != nil {
		t.Fatal("cannot encode the reply")
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 1))
		_, _ = io.WriteString(conn, packed.String())
		_, _ = io.Copy(io.Discard, conn)
	}()
	return listener.Addr().String()
}

func TestAReplyIsCountedWhileItIsRead(t *testing.T) {
	const many = 4 << 20
	for name, reply := range map[string]func() syncReply{
		"inputs":      func() syncReply { return syncReply{Inputs: make([]struct{ Prog []byte }, many)} },
		"reproducers": func() syncReply { return syncReply{Repros: slices.Repeat([][]byte{{'a'}}, many)} },
	} {
		t.Run(name, func(t *testing.T) {
			address := hubThatSays(t, reply())
			testenv.AllocatesUnder(t, 16, func() {
				err := call(t.Context(), address, "Sync", syncArgs{}, new(syncReply))
				if err == nil || !strings.Contains(err.Error(), "over the limit") {
					t.Error(err)
				}
			})
		})
	}
}

func TestTheLargestReplyOfAHubFits(t *testing.T) {
	text := []byte(strings.Repeat("getpid()\n", 40))
	address := hubThatSays(t, syncReply{Inputs: slices.Repeat([]struct{ Prog []byte }{{text}}, maxCorpus)})
	var reply syncReply
	if err := call(t.Context(), address, "Sync", syncArgs{}, &reply); err != nil || len(reply.Inputs) != maxCorpus {
		t.Error(len(reply.Inputs), err)
	}
}
