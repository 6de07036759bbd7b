"""Lets a pipeline take a step with no tokens, as vLLM's GPU worker does."""

from vllm.v1.worker.cpu_worker import CPUWorker


class Worker(CPUWorker):
    def execute_model(self, scheduler_output):
        if scheduler_output.total_num_scheduled_tokens:
            return super().execute_model(scheduler_output)
        return self.model_runner.execute_model(scheduler_output, None)
