package native

import (
	_ "embed" // for the kernels' source
	"errors"
	"fmt"
	"runtime"
	"sync"
	"unsafe"

	"github.com/matmul/matmul/gpu/internal/driver"
)

//go:embed kernels/combine.cu
var combineSource string

// combineArguments is the kernel's struct Arguments.
type combineArguments struct {
	dst, a, b   unsafe.Pointer
	count       uint64
	op, divisor int32
}

func (s *stream) Combine(c driver.Combine) error {
	const threads, bytesPerThread, blocksPerCore = 256, 16, 32
	blocks := min(c.Count*c.Type.Size()/(threads*bytesPerThread)+1, blocksPerCore*s.info.Cores)
	arguments := &combineArguments{c.Dst, c.A, c.B, uint64(c.Count), int32(c.Op), int32(c.Divisor)}
	var pinner runtime.Pinner // the launch takes a pointer to a pointer to them
	pinner.Pin(arguments)
	defer pinner.Unpin()
	return s.Bind(func() error {
		function, err := s.kernel(combineSource, "combine_"+c.Type.String())
		if err != nil {
			return err
		}
		return s.runtime.Launch(function, blocks, threads, new(unsafe.Pointer(arguments)), s.stream)
	})
}

// kernels is the code that a device has loaded.
type kernels struct {
	mutex     sync.Mutex
	modules   map[string]Module // by source
	functions map[string]Function
}

// kernel returns a function of source, compiling and loading it at first use. The device is bound.
func (d *device) kernel(source, name string) (Function, error) {
	k := &d.kernels
	k.mutex.Lock()
	defer k.mutex.Unlock()
	if function, known := k.functions[name]; known {
		return function, nil
	}
	if k.modules == nil {
		k.modules, k.functions = map[string]Module{}, map[string]Function{}
	}
	if _, loaded := k.modules[source]; !loaded {
		image, err := d.image(source)
		if err != nil {
			return nil, err
		}
		module, err := d.runtime.LoadModule(image)
		if err != nil {
			return nil, err
		}
		k.modules[source] = module
	}
	function, err := d.runtime.Function(k.modules[source], name)
	if err == nil {
		k.functions[name] = function
	}
	return function, err
}

func (d *device) unloadKernels() error {
	if len(d.kernels.modules) == 0 {
		return nil
	}
	return d.Bind(func() (err error) {
		for _, module := range d.kernels.modules {
			err = errors.Join(err, d.runtime.UnloadModule(module))
		}
		return err
	})
}

// images is the code compiled so far, which GPUs of one model share.
type images struct {
	mutex sync.Mutex
	code  map[imageKey][]byte
}

type imageKey struct{ source, model string }

func (d *device) image(source string) ([]byte, error) {
	d.images.mutex.Lock()
	defer d.images.mutex.Unlock()
	key := imageKey{source, fmt.Sprint(d.properties.Name, d.properties.Major, d.properties.Minor)}
	if image, compiled := d.images.code[key]; compiled {
		return image, nil
	}
	image, err := compile(d.compiler, source, d.properties)
	if err == nil {
		d.images.code[key] = image
	}
	return image, err
}

func compile(compiler Compiler, source string, p Properties) ([]byte, error) {
	program, err := compiler.NewProgram(source)
	if err != nil {
		return nil, err
	}
	if err := compiler.Compile(program, p); err != nil {
		return nil, errors.Join(fmt.Errorf("%w: %s", err, compiler.Log(program)), compiler.DestroyProgram(program))
	}
	image, err := compiler.Image(program)
	return image, errors.Join(err, compiler.DestroyProgram(program))
}
