"""The weight-transfer engine `restitch`, for vLLM from 0.25. Written from its source; never run."""

from dataclasses import dataclass, field
from typing import Any

from vllm.distributed.weight_transfer import base

from restitch.errors import Error
from restitch.sync import Sync
from restitch.vllm import connect_worker, refresh_derived


@dataclass
class InitInfo(base.WeightTransferInitInfo):  # type: ignore[misc]
    address: str
    first_rank: int
    world_size: int
    options: dict[str, Any] = field(default_factory=dict)


@dataclass
class UpdateInfo(base.WeightTransferUpdateInfo):  # type: ignore[misc]
    check: bool = False


class Engine(base.WeightTransferEngine):  # type: ignore[misc]
    init_info_cls = InitInfo
    update_info_cls = UpdateInfo
    supports_draft_weight_update = False
    _sync: Sync | None = None

    def init_transfer_engine(self, init_info: InitInfo) -> None:
        self.shutdown()
        where = (init_info.address, init_info.first_rank, init_info.world_size)
        self._sync = connect_worker(self.model, self.vllm_config, *where, **init_info.options)

    def start_weight_update(self) -> None:
        """Parameters are written in place, so no layer is reloaded."""

    def receive_weights(self, update_info: UpdateInfo) -> None:
        if self._sync is None:
            raise Error("call `init_weight_transfer_engine` first")
        self._sync.run(check=update_info.check)

    def finish_weight_update(self) -> None:
        refresh_derived(self.model, self.vllm_config.model_config.dtype)

    def shutdown(self) -> None:
        if self._sync is not None:
            self._sync.close()
        self._sync = None

    @staticmethod
    def trainer_send_weights(*_: Any) -> None:
        raise Error("trainers call `restitch.connect` once, and then `run`")
