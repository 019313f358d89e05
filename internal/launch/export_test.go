package launch

var AsProcesses, OnFakeGPUs = asProcesses, onFakeGPUs
