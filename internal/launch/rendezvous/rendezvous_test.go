package rendezvous

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func fails(t *testing.T, err error, want string) {
	t.Helper()
	if !strings.Contains(fmt.Sprint(err), want) {
		t.Errorf("got %v, want %q", err, want)
	}
}

// holdPort listens at a free port of loopback.
func holdPort(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { discard(listener) })
	return listener
}

func newJob(t *testing.T, count int) Job {
	t.Helper()
	listener := holdPort(t)
	must(t, listener.Close())
	return Job{Address: listener.Addr().String(), Key: t.Name(), Count: count}
}

func (j Job) as(index int) Job {
	j.Index = index
	return j
}

func within(t *testing.T, limit time.Duration) context.Context {
	ctx, cancel := context.WithTimeoutCause(t.Context(), limit, errors.New("timeout"))
	t.Cleanup(cancel)
	return ctx
}

// start opens a link in the background, and returns the function that waits for it.
func start(ctx context.Context, t *testing.T, job Job) func() (*Link, error) {
	opened := sync.OnceValues(func() (*Link, error) { return Open(ctx, job) })
	go func() { _, _ = opened() }()
	t.Cleanup(func() {
		if link, err := opened(); err == nil {
			link.Close()
		}
	})
	return opened
}

// askTwice requires that each link gets an answer made of every process's message.
func askTwice(ctx context.Context, t *testing.T, links ...func() (*Link, error)) {
	t.Helper()
	message := func(round, process int) []byte {
		return bytes.Repeat([]byte{byte(round), byte(process)}, 100_000*process)
	}
	var processes sync.WaitGroup
	for _, opened := range links {
		link, err := opened()
		must(t, err)
		processes.Go(func() {
			for round := range 2 {
				var want []byte
				for process := range links {
					want = append(want, message(round, process)...)
				}
				got, err := link.Ask(ctx, message(round, link.job.Index), func(all [][]byte) []byte { return bytes.Join(all, nil) })
				if err != nil || !bytes.Equal(got, want) {
					t.Errorf("process %d lacks answer %d: %v", link.job.Index, round, err)
				}
			}
		})
	}
	processes.Wait()
}

func TestProcessesMeetInAnyOrderAndFreeThePort(t *testing.T) {
	ctx, job := within(t, time.Minute), newJob(t, 4)
	early := start(ctx, t, job.as(2))
	time.Sleep(2 * retryInterval)
	first := start(ctx, t, job)
	askTwice(ctx, t, first, early, start(ctx, t, job.as(3)), start(ctx, t, job.as(1)))

	// NCCL listens at the same address if the user has set NCCL_COMM_ID.
	listener, err := net.Listen("tcp", job.Address)
	must(t, err)
	discard(listener)
}

func TestStrangersAreNotAdmittedAndHoldNobodyUp(t *testing.T) {
	ctx, job := within(t, time.Minute), newJob(t, 3)
	first := start(ctx, t, job)
	second := start(ctx, t, job.as(1))
	_, err := second()
	must(t, err)
	connect := func() net.Conn {
		conn, err := net.Dial("tcp", job.Address)
		must(t, err)
		t.Cleanup(func() { discard(conn) })
		return conn
	}
	connect() // and stay silent
	for _, stranger := range []Job{
		{Key: "another", Index: 2, Count: 3}, {Key: job.Key, Index: 2, Count: 4}, job.as(0), job.as(3),
	} {
		if err := stranger.apply(connect()); !errors.Is(err, errStranger) {
			t.Errorf("%+v: got %v", stranger, err)
		}
	}
	must(t, job.as(2).apply(connect()))
	_, err = first()
	must(t, err)
}

func TestAProcessThatTriesAgainCountsOnce(t *testing.T) {
	ctx, job := within(t, time.Minute), newJob(t, 3)
	first := start(ctx, t, job)
	links := make([]*Link, 2)
	dropped := make(chan int, len(links))
	for at := range links {
		var err error
		links[at], err = start(ctx, t, job.as(1))()
		must(t, err)
		go func() {
			_, _ = links[at].peers[0].Read(make([]byte, 1))
			dropped <- at
		}()
	}
	<-dropped
	_, err := start(ctx, t, job.as(2))()
	must(t, err)
	_, err = first()
	must(t, err)
}

func TestAnotherProgramAtThePort(t *testing.T) {
	listener := holdPort(t)
	job := Job{Address: listener.Addr().String(), Count: 2}
	_, err := Open(within(t, 2*retryInterval), job)
	fails(t, err, "listen tcp "+job.Address)
	_, err = Open(within(t, 2*retryInterval), job.as(1))
	fails(t, err, "timeout: process 0 was not reached")
}

func TestAbsentAndLostProcessesAreNamed(t *testing.T) {
	_, err := Open(within(t, retryInterval), newJob(t, 4))
	fails(t, err, "timeout: no word from the launcher's ranks 1–3")

	for want, stalls := range map[string]bool{"process 1 has left": false, "waiting for process 1: timeout": true} {
		ctx, job := within(t, time.Minute), newJob(t, 2)
		other := start(ctx, t, job.as(1))
		first, err := start(ctx, t, job)()
		must(t, err)
		second, err := other()
		must(t, err)
		if stalls {
			ctx = within(t, retryInterval)
		} else {
			second.Close()
		}
		_, err = first.Ask(ctx, nil, nil)
		fails(t, err, want)
	}
}

func TestOnlyANameMeansEveryInterface(t *testing.T) {
	for host, want := range map[string]string{"127.0.0.1": "127.0.0.1", "::1": "::1", "localhost": "localhost", "node7": ""} {
		if got := interfaceFor(host); got != want {
			t.Errorf("%s: got %q", host, got)
		}
	}
}

// replay is a peer that sends fixed bytes, and so can't answer a challenge.
type replay struct {
	io.Reader
	io.Writer
}

func FuzzAdmission(f *testing.F) {
	job := Job{Key: "key", Index: 1, Count: 2}
	var recorded bytes.Buffer
	greeting := append([]byte(banner), make([]byte, 100)...)
	_ = job.apply(replay{bytes.NewReader(greeting), &recorded})
	for _, seed := range [][]byte{nil, greeting, recorded.Bytes(), []byte("HTTP/1.1 400 Bad Request\r\nConnection: close\r\n\r\n")} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := job.admit(replay{bytes.NewReader(data), io.Discard}); err == nil {
			t.Error("admitted without the key")
		}
		var sent bytes.Buffer
		if err := job.apply(replay{bytes.NewReader(data), &sent}); err == nil || sent.Len() > 0 && !bytes.HasPrefix(data, []byte(banner)) {
			t.Errorf("sent %d bytes to a stranger: %v", sent.Len(), err)
		}
	})
}

func FuzzDecode(f *testing.F) {
	f.Add(append(encode([]byte("one")), encode(nil)...))
	f.Add([]byte{255, 255, 255, 255})
	f.Add([]byte{9, 0, 0, 0, 1})
	f.Fuzz(func(t *testing.T, data []byte) {
		r := bytes.NewReader(data)
		if message, err := decode(r); err == nil && !bytes.Equal(encode(message), data[:len(data)-r.Len()]) {
			t.Errorf("got %q", message)
		}
	})
}
