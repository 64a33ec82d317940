from .aggregation import VLAD as VLAD
from .aggregation import FisherVector as FisherVector
from .factory import create_index as create_index
from .factory import load_index as load_index
from .vectorindex import VectorIndex as VectorIndex
from .vocabulary import Vocabulary as Vocabulary
from .vocabularytree import VocabularyTree as VocabularyTree
from .wordindex import WordIndex as WordIndex
