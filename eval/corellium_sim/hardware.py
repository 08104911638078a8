"""The models that the tenant can run, and their firmware."""

import hashlib
from dataclasses import dataclass

from corellium_sim.errors import Json


@dataclass(frozen=True)
class Model:
    flavor: str
    name: str
    platform: str
    identifier: str
    cores: int
    ram_mb: int
    screen: tuple[int, int]
    builds: dict[str, str]  # OS version to build, newest first

    @property
    def has_live_snapshots(self) -> bool:
        return self.platform != "android"

    def view(self) -> Json:
        return {
            "type": self.platform,
            "name": self.flavor,
            "flavor": self.flavor,
            "description": self.name,
            "model": self.identifier,
            "peripherals": self.platform != "iot",
            "quotas": {"cores": self.cores, "cpus": self.cores},
        }

    def firmware_view(self, version: str, build: str) -> Json:
        filename = f"{self.identifier}_{version}_{build}.{'ipsw' if self.platform == 'ios' else 'zip'}"
        return {
            "version": version,
            "buildid": build,
            "filename": filename,
            "url": f"https://firmware.example.com/{filename}",
            "sha256sum": hashlib.sha256(filename.encode()).hexdigest(),
            "size": self.ram_mb << 19,
        }


_IOS_18 = {"18.2": "22C152", "18.1": "22B83", "18.0": "22A3354"}
_IOS_17 = {**_IOS_18, "17.5": "21F79", "17.0": "21A329"}
_IOS_16 = {**_IOS_17, "16.5": "20F66"}
_ANDROID = {"15.0.0": "r3 userdebug", "14.0.0": "r15 userdebug", "13.0.0": "r43 userdebug"}

MODELS = {
    model.flavor: model
    for model in (
        Model("iphone16pro", "iPhone 16 Pro", "ios", "iPhone17,1", 6, 8192, (1206, 2622), _IOS_18),
        Model("iphone15", "iPhone 15", "ios", "iPhone15,4", 6, 6144, (1179, 2556), _IOS_17),
        Model("iphone14pro", "iPhone 14 Pro", "ios", "iPhone15,2", 6, 6144, (1179, 2556), _IOS_16),
        Model("iphone13", "iPhone 13", "ios", "iPhone14,5", 6, 4096, (1170, 2532), _IOS_16),
        Model("ipad10", "iPad (10th generation)", "ios", "iPad13,18", 6, 4096, (1640, 2360), _IOS_16),
        Model("ranchu", "Generic Android", "android", "ranchu", 4, 4096, (720, 1280), _ANDROID),
        Model("rpi4b", "Raspberry Pi 4", "iot", "rpi4b", 4, 2048, (1280, 720), {"11.2.0": "lite"}),
    )
}
