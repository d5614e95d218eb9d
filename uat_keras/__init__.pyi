from . import layers as layers
from .articles.adam import create_data as create_data
from .articles.adam import sin_function as sin_function
from .articles.adam import train_basic as train_basic
from .construct.approximate import approximate as approximate
from .construct.interpolate import interpolate as interpolate
from .construct.taylor import taylor as taylor
from .drawing.training import save_gif as save_gif
from .fitting.fit import fit as fit
from .fitting.result import Fit as Fit
from .layers import IntervalScaling as IntervalScaling
from .layers import PolynomialLayer as PolynomialLayer
from .layers import PowerLayer as PowerLayer
from .layers import ReLULayer as ReLULayer
from .layers import SEULayer as SEULayer
from .layers import SinusoidalLayer as SinusoidalLayer
from .layers import load_model as load_model
from .network.network import Network as Network
from .tables import Table as Table
from .tables import read_table as read_table
from .training.history import PredictionHistory as PredictionHistory
from .training.loop import train as train
from .training.model import create_periodic_model as create_periodic_model
from .training.polish import polish as polish
from .training.restarts import Restarts as Restarts
from .training.restarts import train_restarts as train_restarts

__version__: str
